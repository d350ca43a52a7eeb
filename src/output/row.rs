//! Values as lines of text.

use std::cmp::Reverse;
use std::io::Write;

use super::Writer;
use crate::error::Result;
use crate::input::Record;

/// Something that can be written as text: bytes, strings, numbers, and tuples of them, whose parts
/// are separated by tabs. `None` and `()` are empty.
pub trait Row {
    /// Writes the text, without a terminator, by calls to [`Writer::write_raw`].
    fn write_text(&self, to: &mut Writer<'_>) -> Result<()>;
}

macro_rules! rows {
    ($($type:ty),* => |$value:ident, $to:ident| $write:expr) => {$(
        impl Row for $type {
            #[inline(always)]
            fn write_text(&self, $to: &mut Writer<'_>) -> Result<()> {
                let $value = self;
                $write
            }
        }
    )*};
}

rows!([u8], Vec<u8>, str, String => |text, to| to.write_raw(text.as_ref()));
rows!(Record<'_> => |record, to| to.write_raw(record.text()));
rows!(bool => |flag, to| to.write_raw(if *flag { b"true" } else { b"false" }));
rows!(() => |_unit, _to| Ok(()));
rows!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
    => |number, to| to.write_raw(itoa::Buffer::new().format(*number).as_bytes()));
rows!(f32, f64 => |number, to| {
    // The longest `f64` in plain notation has 327 characters.
    let mut text = std::io::Cursor::new([0; 400]);
    write!(text, "{number}").expect("room for any float");
    to.write_raw(&text.get_ref()[..text.position() as usize])
});

impl<T: Row + ?Sized> Row for &T {
    #[inline(always)]
    fn write_text(&self, to: &mut Writer<'_>) -> Result<()> {
        T::write_text(self, to)
    }
}

impl<T: Row> Row for Option<T> {
    #[inline]
    fn write_text(&self, to: &mut Writer<'_>) -> Result<()> {
        self.as_ref().map_or(Ok(()), |value| value.write_text(to))
    }
}

impl<T: Row> Row for Reverse<T> {
    #[inline]
    fn write_text(&self, to: &mut Writer<'_>) -> Result<()> {
        self.0.write_text(to)
    }
}

macro_rules! tuple {
    ($($part:ident $index:tt),+) => {
        impl<A: Row, $($part: Row),+> Row for (A, $($part),+) {
            #[inline]
            fn write_text(&self, to: &mut Writer<'_>) -> Result<()> {
                self.0.write_text(to)?;
                $(
                    to.write_raw(b"\t")?;
                    self.$index.write_text(to)?;
                )+
                Ok(())
            }
        }
    };
}

tuple!(B 1);
tuple!(B 1, C 2);
tuple!(B 1, C 2, D 3);
tuple!(B 1, C 2, D 3, E 4);
tuple!(B 1, C 2, D 3, E 4, F 5);
