// Refreshes the parts of a page marked data-live. They hold no controls, so keyboard focus stays where it is.
async function refresh() {
  try {
    if (document.hidden) return;
    const response = await fetch(location.href);
    if (response.redirected) return location.reload();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part)) part.replaceWith(next);
    }
  } finally {
    setTimeout(refresh, 2000);
  }
}

if (document.querySelector("[data-live]")) setTimeout(refresh, 2000);
