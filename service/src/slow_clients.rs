//! Deadlines for clients that send or read too slowly, and so hold a connection, memory and sometimes a permit.

use std::{io, net::TcpListener, time::Duration};

use actix_web::{
    HttpMessage,
    body::{MessageBody, SizedStream},
    dev::{Payload, ServiceRequest, ServiceResponse},
    error::PayloadError,
    http::Method,
    middleware::Next,
    web::Bytes,
};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

/// A body has this long from when it is first read, and a second more for every [`MIN_BYTES_PER_SECOND`] that arrive.
const GRACE: Duration = Duration::from_secs(30);
const MIN_BYTES_PER_SECOND: u32 = 8 << 10;
/// actix takes a body's next piece only once the socket has room.
const PIECE_BYTES: usize = 64 << 10;

/// Makes the system drop a connection whose caller reads nothing for two minutes. actix has no deadline for writing.
pub(crate) fn require_reading(listener: &TcpListener) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(listener).set_tcp_user_timeout(Some(Duration::from_secs(120)))?;
    #[cfg(not(target_os = "linux"))]
    let _ = listener;
    Ok(())
}

/// A response's body that holds `permit` until the client has read the last of it.
pub fn body_with_permit(permit: impl Sized + 'static, bytes: Vec<u8>) -> impl MessageBody {
    let bytes = Bytes::from(bytes);
    let length = bytes.len();
    let pieces = (0..length).step_by(PIECE_BYTES).map(move |start| {
        let _permit = &permit;
        io::Result::Ok(bytes.slice(start..length.min(start + PIECE_BYTES)))
    });
    SizedStream::new(length as u64, stream::iter(pieces))
}

pub(crate) async fn require_sending(
    mut request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    // The only body that a GET has is a WebSocket, which has its own timeouts.
    if request.method() != Method::GET {
        let paced = stream::unfold(Some((request.take_payload(), None)), |state| async {
            let (mut body, deadline) = state?;
            let deadline = deadline.unwrap_or_else(|| Instant::now() + GRACE);
            let Ok(part) = timeout_at(deadline, body.next()).await else { return Some((Err(too_slow()), None)) };
            let part = part?;
            let earned =
                Duration::from_secs(part.as_ref().map_or(0, |bytes| bytes.len() as u64)) / MIN_BYTES_PER_SECOND;
            Some((part, Some((body, Some(deadline + earned)))))
        });
        request.set_payload(Payload::Stream { payload: paced.fuse().boxed_local() });
    }
    next.call(request).await
}

fn too_slow() -> PayloadError {
    let detail =
        format!("the request arrived at under {} kB a second. Send it over a faster link", MIN_BYTES_PER_SECOND >> 10);
    PayloadError::Io(io::Error::new(io::ErrorKind::TimedOut, detail))
}

#[cfg(test)]
mod tests {
    use actix_web::{App, middleware::from_fn, test, web};

    use super::*;

    /// The answer to a body that arrives in a hundred parts of so many bytes, a second apart.
    async fn send(part_bytes: usize) -> String {
        let read = |body| async { crate::read_body(body, 1 << 20).await.map(|body| body.len().to_string()) };
        let service =
            test::init_service(App::new().wrap(from_fn(require_sending)).default_service(web::to(read))).await;
        let parts = stream::iter(0..100).then(move |_| async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(Bytes::from(vec![0; part_bytes]))
        });
        let body = Payload::Stream { payload: parts.boxed_local() };
        let request = test::TestRequest::put().to_request().replace_payload(body).0;
        String::from_utf8(test::call_and_read_body(&service, request).await.into()).unwrap()
    }

    #[actix_web::test]
    async fn a_slow_body_is_read_and_a_trickle_is_refused() {
        tokio::time::pause();
        assert_eq!(send(9000).await, "900000");
        assert!(send(1000).await.contains("under 8 kB a second"));
    }

    #[actix_web::test]
    async fn a_permit_lasts_until_its_answer_is_read() {
        let (permit, answer) = (std::rc::Rc::new(()), Vec::from_iter((0..200_000).map(|at| (at % 251) as u8)));
        let body = body_with_permit(permit.clone(), answer.clone());
        assert_eq!(std::rc::Rc::strong_count(&permit), 2);
        assert_eq!(actix_web::body::to_bytes(body).await.ok().unwrap(), answer);
        assert_eq!(std::rc::Rc::strong_count(&permit), 1);
    }
}
