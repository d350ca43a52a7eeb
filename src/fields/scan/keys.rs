//! What the formats with keys do with each key: pick the wanted ones, or list them all.

use super::Line;

/// What to do with one key's value.
#[derive(Clone, Copy, Default)]
pub struct Interest {
    pub slot: Option<usize>,
    /// The scope of the keys inside the value, if any of them matters.
    pub scope: Option<usize>,
}

/// Asked about each key of a record. The record's own scope is 0.
pub trait Keys {
    fn interest(&mut self, scope: usize, key: &[u8], head: u64) -> Interest;

    /// Asks about the key at `start..end` of `line`.
    #[inline(always)]
    fn interest_at(&mut self, scope: usize, line: Line<'_>, start: usize, end: usize) -> Interest {
        let head = u64::from_le_bytes(*line.window(start));
        self.interest(scope, &line.text[start..end], head)
    }
}

/// The first eight bytes of a key, as one word.
pub fn head_of(key: &[u8]) -> u64 {
    let bytes = key.iter().take(8).rev();
    bytes.fold(0, |head, &byte| head << 8 | u64::from(byte))
}

/// The names asked for. Each dot in one may stand for nesting or be part of a key.
pub struct Wanted {
    /// One for the record, and one for each start of a name that a dot follows.
    scopes: Vec<Vec<Member>>,
    pub slot_count: usize,
}

struct Member {
    key: Box<[u8]>,
    head: u64,
    head_mask: u64,
    interest: Interest,
}

impl Wanted {
    /// A name's slot is its index.
    pub fn new(names: &[&str]) -> Self {
        let dots = |name: &str| -> Vec<usize> { name.match_indices('.').map(|it| it.0).collect() };
        let mut prefixes = vec![""];
        for name in names {
            prefixes.extend(dots(name).into_iter().map(|dot| &name[..=dot]));
        }
        prefixes.sort_unstable();
        prefixes.dedup();
        let members_after = |prefix: &&str| {
            let mut members: Vec<Member> = Vec::new();
            for rest in names.iter().filter_map(|name| name.strip_prefix(prefix)) {
                for end in dots(rest).into_iter().chain([rest.len()]) {
                    let (key, path) =
                        (&rest.as_bytes()[..end], format!("{prefix}{}", &rest[..end]));
                    if members.iter().all(|member| *member.key != *key) {
                        members.push(Member {
                            key: key.into(),
                            head: head_of(key),
                            head_mask: super::low_bits(8 * key.len()),
                            interest: Interest {
                                slot: names.iter().position(|&name| name == path),
                                scope: prefixes.binary_search(&&*format!("{path}.")).ok(),
                            },
                        });
                    }
                }
            }
            members
        };
        let scopes = prefixes.iter().map(members_after).collect();
        Self {
            scopes,
            slot_count: names.len(),
        }
    }
}

impl Keys for &Wanted {
    #[inline(always)]
    fn interest(&mut self, scope: usize, key: &[u8], head: u64) -> Interest {
        let is_it = |member: &&Member| {
            head & member.head_mask == member.head
                && key.len() == member.key.len()
                && (key.len() <= 8 || *key == *member.key)
        };
        let member = self.scopes[scope].iter().find(is_it);
        member.map(|member| member.interest).unwrap_or_default()
    }
}

/// The first keys seen, with dots for nesting, for messages.
#[derive(Default)]
pub struct Listing {
    pub names: Vec<Vec<u8>>,
}

impl Keys for &mut Listing {
    fn interest(&mut self, scope: usize, key: &[u8], _head: u64) -> Interest {
        const MOST: usize = 100;
        let name = match scope {
            0 => key.to_vec(),
            _ => [&self.names[scope - 1], &b"."[..], key].concat(),
        };
        let known = self.names.iter().position(|known| *known == name);
        let index = known.or_else(|| {
            (self.names.len() < MOST).then(|| {
                self.names.push(name);
                self.names.len() - 1
            })
        });
        Interest {
            slot: None,
            scope: index.map(|index| index + 1),
        }
    }
}
