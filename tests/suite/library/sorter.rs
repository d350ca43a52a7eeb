//! The external sort by itself.

use kway::{Cancel, Engine, ErrorKind, Result, Sorter};

use super::{KIB, MIB, Workload, setups};

#[test]
fn equal_keys_keep_the_order_they_were_pushed_in() {
    let load = Workload::new(40);
    for setup in setups() {
        let mut sorter = Sorter::<String, u64>::new(&setup.engine).unwrap();
        let mut keys = Sorter::<String, ()>::new(&setup.engine).unwrap();
        for (key, n) in &load.rows {
            sorter.push(key, n).unwrap();
            keys.push(key, ()).unwrap();
        }
        let mut sorted = sorter.finish().unwrap();
        let rows: Vec<_> = sorted.by_ref().collect::<Result<_>>().unwrap();
        assert!(rows == load.sorted(), "{}", setup.name);
        assert!(sorted.next().is_none());
        setup.assert_spilled_as_meant(&sorted.stats());
        let keys = keys.finish().unwrap().map(|row| row.unwrap().0);
        assert!(keys.eq(rows.into_iter().map(|row| row.0)));
    }
}

#[test]
fn nothing_sorts_to_nothing() {
    let sorter = Sorter::<u8, u8>::new(&Engine::new()).unwrap();
    assert_eq!(sorter.finish().unwrap().count(), 0);
}

#[test]
fn records_larger_than_a_buffer_are_kept_whole() {
    let engine = Engine::new().memory(32 * MIB).threads(3);
    let mut sorter = Sorter::<u8, Vec<u8>>::new(&engine.spill_size(64 * KIB)).unwrap();
    let value = |key: u8| vec![key; if key % 10 == 3 { 2 * MIB } else { 9 * KIB }];
    for key in (0..60).rev() {
        sorter.push(key, value(key)).unwrap();
    }
    let sorted = sorter.finish().unwrap().map(Result::unwrap);
    assert!(sorted.eq((0..60).map(|key| (key, value(key)))));
}

#[test]
fn a_sorter_can_be_cancelled_while_it_is_read() {
    let cancel = Cancel::new();
    let mut sorter = Sorter::<u8, ()>::new(&Engine::new().cancel_with(cancel.clone())).unwrap();
    (0..9u8).for_each(|key| sorter.push(key, ()).unwrap());
    let mut sorted = sorter.finish().unwrap();
    assert_eq!(sorted.next().unwrap().unwrap(), (0, ()));
    cancel.cancel();
    let error = sorted.next().unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert!(sorted.next().is_none());
}
