//! Writers of the containers that kway parses itself, with the options that it never writes.

use twox_hash::XxHash32;

use super::choices::Choices;

fn lzo(raw: &[u8]) -> Vec<u8> {
    lzokay::compress::compress(raw).unwrap()
}

/// One lzop member of a block for each piece.
pub fn lzop(choices: &mut Choices<'_>, pieces: &[Vec<u8>]) -> Vec<u8> {
    let [
        raw_adler,
        stored_adler,
        extra,
        raw_crc,
        stored_crc,
        header_crc,
    ] = [(); 6].map(|()| choices.one_in(2));
    let bit = |is_set: bool, place: u32| u32::from(is_set) << place;
    let flags = bit(raw_adler, 0)
        | bit(stored_adler, 1)
        | bit(extra, 6)
        | bit(raw_crc, 8)
        | bit(stored_crc, 9)
        | bit(header_crc, 12);
    let sums = |bytes: &[u8], adler: bool, crc: bool| -> Vec<u8> {
        let adler = adler.then(|| simd_adler32::adler32(&bytes));
        let sums = adler.into_iter().chain(crc.then(|| crc32fast::hash(bytes)));
        sums.flat_map(u32::to_be_bytes).collect()
    };
    let (versions, mode_and_time): (&[u8], _) = choices.pick(&[
        (&b"\x10\x40\x20\xa0\x09\x40\x01\x05"[..], 12),
        (b"\x09\x00\x10\x00\x02", 8),
    ]);
    let name = choices.bytes(8);
    let header = [
        versions,
        &flags.to_be_bytes(),
        &vec![0; mode_and_time],
        &[name.len() as u8],
        name,
    ]
    .concat();
    let header_sum = sums(&header, !header_crc, header_crc);
    let mut file = [&b"\x89LZO\0\r\n\x1a\n"[..], &header, &header_sum].concat();
    if extra {
        let field = [&(name.len() as u32).to_be_bytes(), name].concat();
        file.extend(
            [sums(&field, !header_crc, header_crc), field]
                .iter()
                .rev()
                .flatten(),
        );
    }
    for raw in pieces.iter().filter(|raw| !raw.is_empty()) {
        let packed = lzo(raw);
        let is_packed = packed.len() < raw.len();
        let data = if is_packed { &packed } else { raw };
        file.extend(
            [raw, data]
                .iter()
                .flat_map(|it| (it.len() as u32).to_be_bytes()),
        );
        file.extend(sums(raw, raw_adler, raw_crc));
        file.extend(sums(
            data,
            stored_adler && is_packed,
            stored_crc && is_packed,
        ));
        file.extend(data);
    }
    file.extend([0; 4]);
    file
}

/// One LZ4 frame, perhaps legacy, perhaps after a skippable one.
pub fn lz4(choices: &mut Choices<'_>, pieces: &[Vec<u8>]) -> Vec<u8> {
    let with_len =
        |data: &[u8], mark: u32| [&(data.len() as u32 | mark).to_le_bytes(), data].concat();
    let blocks = pieces.iter().flat_map(|piece| piece.chunks(60_000));
    let mut file = Vec::new();
    if choices.one_in(8) {
        file.extend(b"\x02\x21\x4c\x18");
        file.extend(blocks.flat_map(|raw| with_len(&lz4_flex::block::compress(raw), 0)));
        return file;
    }
    if choices.one_in(4) {
        file.extend([0x50 + choices.byte() % 16, 0x2a, 0x4d, 0x18]);
        file.extend(with_len(choices.bytes(8), 0));
    }
    let (content, flags) = (pieces.concat(), 0x40 | choices.byte() & 0x3c);
    let [independent, block_sums, has_len, content_sum] = [32, 16, 8, 4].map(|bit| flags & bit > 0);
    let sum = |bytes: &[u8]| XxHash32::oneshot(0, bytes).to_le_bytes();
    let mut descriptor = vec![flags, choices.pick(&[0x40, 0x50, 0x60])];
    descriptor.extend(
        (content.len() as u64)
            .to_le_bytes()
            .iter()
            .filter(|_| has_len),
    );
    file.extend(
        [
            b"\x04\x22\x4d\x18",
            &descriptor[..],
            &sum(&descriptor)[1..2],
        ]
        .concat(),
    );
    let mut done = 0;
    for raw in blocks {
        let history = &content[..if independent { 0 } else { done }];
        let packed = lz4_flex::block::compress_with_dict(raw, history);
        let (data, mark) = choices.pick(&[(&packed[..], 0), (&packed, 0), (raw, 1 << 31)]);
        file.extend(with_len(data, mark));
        file.extend(sum(data).iter().filter(|_| block_sums));
        done += raw.len();
    }
    file.extend([0; 4]);
    file.extend(sum(&content).iter().filter(|_| content_sum));
    file
}

/// One block of Hadoop's framing, with a chunk for each piece.
pub fn hadoop(suffix: &str, pieces: &[Vec<u8>]) -> Vec<u8> {
    let mut file = (pieces.concat().len() as u32).to_be_bytes().to_vec();
    for raw in pieces.iter().filter(|raw| !raw.is_empty()) {
        let chunk = match suffix {
            ".lz4" => lz4_flex::block::compress(raw),
            ".snappy" => snap::raw::Encoder::new().compress_vec(raw).unwrap(),
            _ => lzo(raw),
        };
        file.extend((chunk.len() as u32).to_be_bytes());
        file.extend(chunk);
    }
    file
}
