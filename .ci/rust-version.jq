# Reads `cargo metadata`, and fails if a dependency asks for a newer Rust than the workspace promises.
def needs: .rust_version // "1.0" | split(".")[:2] | map(tonumber);

(.packages[] | select(.name == "blindprop")) as $ours
| [.packages[] | select(needs > ($ours | needs)) | "\(.name) needs Rust \(.rust_version)\n"]
| if . == [] then "no dependency needs a Rust after \($ours.rust_version)" else add | halt_error(1) end
