//! Seeded keys in the shapes that matter to a sort.

use fastrand::Rng;

/// Enough to leave the processor's caches.
pub const RECORDS: usize = 300_000;

/// Keys that differ within their first bytes.
pub fn random() -> Vec<Vec<u8>> {
    keys(|rng| (0..60).map(|_| rng.alphanumeric()).collect())
}

/// Lines that share long prefixes, and compress well.
pub fn log_lines() -> Vec<Vec<u8>> {
    keys(|rng| {
        let (host, second, item) = (skewed(rng, 200), rng.u32(..3600), skewed(rng, 100_000));
        let time = format!("01/Mar/2026:10:{:02}:{:02}", second / 60, second % 60);
        format!("10.0.0.{host} - - [{time} +0000] \"GET /items/{item} HTTP/1.1\" 200")
    })
}

/// Short keys, of which a few are common and many rare.
pub fn words(vocabulary: u32) -> Vec<Vec<u8>> {
    keys(|rng| format!("w{:x}", skewed(rng, vocabulary)))
}

/// The bytes that `keys` would take as lines.
pub fn size(keys: &[Vec<u8>]) -> u64 {
    keys.iter().map(|key| key.len() as u64 + 1).sum()
}

fn keys(make: impl Fn(&mut Rng) -> String) -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    (0..RECORDS).map(|_| make(&mut rng).into()).collect()
}

/// A number up to `most`, about as Zipf's law would have it.
fn skewed(rng: &mut Rng, most: u32) -> u32 {
    f64::from(most).powf(rng.f64()) as u32
}
