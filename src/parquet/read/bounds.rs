//! What a row group's statistics say for certain of a column.

use parquet::basic::{ColumnOrder, SortOrder};
use parquet::file::metadata::ColumnChunkMetaData;

use super::encodings::Shape;
use super::scalar::Scalar;
use crate::input::container::{Bounds, ColumnType, Spelling};

/// The bounds of a column with one entry to a row, if its statistics are in the `order` of its values.
pub(super) fn of(
    chunk: &ColumnChunkMetaData,
    scalar: Scalar,
    order: ColumnOrder,
) -> Option<Bounds> {
    let statistics = chunk.statistics()?;
    let are_stamps = matches!(scalar, Scalar::Date | Scalar::Timestamp { .. });
    let nulls = statistics.null_count_opt();
    let may_lack = chunk.column_descr().max_def_level() > 0 && nulls != Some(0);
    if may_lack && nulls == u64::try_from(chunk.num_values()).ok() {
        return Some(Bounds {
            ends: None,
            are_stamps,
            may_lack,
        });
    }
    // Old writers compared everything as signed.
    let is_by_type = !statistics.is_min_max_deprecated()
        && matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(it) if it != SortOrder::UNDEFINED);
    let is_ordered = match scalar {
        Scalar::Integer | Scalar::Decimal(_) | Scalar::Date | Scalar::Timestamp { .. } => {
            is_by_type || statistics.is_min_max_deprecated() || order == ColumnOrder::UNDEFINED
        }
        Scalar::Text | Scalar::Unsigned(_) | Scalar::LongDecimal(_) | Scalar::Uuid => is_by_type,
        // A NaN is outside any bounds.
        Scalar::Float | Scalar::Double => {
            (is_by_type || order == ColumnOrder::IEEE_754_TOTAL_ORDER)
                && statistics.nan_count_opt() == Some(0)
        }
        _ => false,
    };
    let text = |bytes: &[u8]| {
        let (word, mut text) = (Shape::of(chunk.column_descr()).word_of(bytes)?, Vec::new());
        let spelling = scalar.write(word, bytes, &mut text);
        let is_usual = match scalar.kind() {
            ColumnType::Number => spelling == Spelling::Number,
            // A stamp sorts as its text only while its year has no sign.
            _ => !are_stamps || text[0].is_ascii_digit(),
        };
        is_usual.then_some((text, spelling))
    };
    let (least, spelling) = text(statistics.min_bytes_opt().filter(|_| is_ordered)?)?;
    let (most, _) = text(statistics.max_bytes_opt()?)?;
    // Text that is cut short is still a bound, but a decimal is another number.
    let may_be_cut = Shape::of(chunk.column_descr()) == Shape::Counted
        && !(statistics.min_is_exact() && statistics.max_is_exact());
    (scalar == Scalar::Text || !may_be_cut).then_some(Bounds {
        ends: Some(([least, most], spelling)),
        are_stamps,
        may_lack,
    })
}
