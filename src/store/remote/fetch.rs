//! Gets one range of a remote file, and resumes when the transfer breaks off.

use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;

/// A transfer is given up when it breaks off this many times in a row with nothing gained.
const MOST_BREAKS: u32 = 3;
/// A transfer that is silent for this long has broken off. Each further try may wait longer.
const SILENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// One version of one remote file.
pub(in crate::store) trait Source: Send + Sync {
    /// Asks for a range inside the file, or fails with [`changed`]. An error from the future is
    /// final. After one from the stream, the rest is asked for again.
    fn read(
        &self,
        range: Range<u64>,
    ) -> BoxFuture<'_, io::Result<BoxStream<'static, io::Result<Bytes>>>>;
}

/// The error for a file that is no longer the one that was listed.
pub(in crate::store) fn changed() -> io::Error {
    io::Error::other("it was replaced while the job ran; run the job again")
}

/// Gives all of `range` to `take`, in order.
pub(super) async fn fetch(
    source: &dyn Source,
    mut range: Range<u64>,
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut breaks = 0;
    while !range.is_empty() {
        let mut body = source.read(range.clone()).await?;
        let fault = loop {
            // The end is waited for too, or the connection could not be used again.
            match tokio::time::timeout(SILENCE * (1 + 2 * breaks), body.next()).await {
                Ok(Some(Ok(bytes))) if bytes.len() as u64 > range.end - range.start => {
                    return Err(io::Error::other("the server sent more than was asked for"));
                }
                Ok(Some(Ok(bytes))) => {
                    take(&bytes);
                    range.start += bytes.len() as u64;
                    breaks *= u32::from(bytes.is_empty());
                }
                _ if range.is_empty() => return Ok(()),
                Ok(Some(Err(cause))) => break cause.to_string(),
                Ok(None) => break "the server sent too little".into(),
                Err(_) => break "the server fell silent".into(),
            }
        };
        if breaks == MOST_BREAKS {
            // Not of the cause's own kind, which a reader might take for damage or for the end.
            let at = range.start;
            return Err(io::Error::other(format!(
                "the transfer keeps breaking off at byte {at}: {fault}"
            )));
        }
        tokio::time::sleep(FIRST_PAUSE * ((1 << breaks) - 1)).await;
        breaks += 1;
    }
    Ok(())
}
