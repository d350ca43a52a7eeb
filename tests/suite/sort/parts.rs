//! `--limit`, `--partitions` and `--ranges`.

use fastrand::Rng;

use super::{parts, random_lines};
use crate::harness::Scratch;

#[test]
fn a_limit_keeps_the_first_lines_of_the_result() {
    let scratch = Scratch::new();
    scratch.write("in", random_lines(&mut Rng::with_seed(4), 2000));
    for order in [
        "", "-ru", "-k2,2n", "-sk2,2n", "-uk2,2n", "-m", "-mu", "-muk2,2n",
    ] {
        let all = scratch.bytes(&format!("sort {order} in in in"));
        for limit in [0, 7, 5000] {
            let first = all
                .split_inclusive(|&byte| byte == b'\n')
                .take(limit)
                .collect::<Vec<_>>();
            let ours = scratch.bytes(&format!(
                "kway sort {order} --limit {limit} --spill-size 16K in in in"
            ));
            assert!(ours == first.concat(), "{order} {limit}");
        }
    }
}

#[test]
fn balanced_parts_end_where_the_key_changes() {
    let scratch = Scratch::new();
    scratch.write("in", "1 d\n1 c\n1 b\n1 a\n3 e\n2 f\n");
    assert_eq!(
        parts(&scratch, "--partitions 2 in"),
        "1 a;1 b;1 c;\n1 d;2 f;3 e;\n"
    );
    assert_eq!(
        parts(&scratch, "--partitions 2 -k1,1 in"),
        "1 a;1 b;1 c;1 d;\n2 f;3 e;\n"
    );
    assert_eq!(
        parts(&scratch, "--partitions 2 -rk1,1n in"),
        "1 d;1 c;1 b;1 a;\n2 f;3 e;\n"
    );
    assert_eq!(
        parts(&scratch, "--partitions 2 --by 1 in"),
        "1 d;1 c;1 b;1 a;\n2 f;3 e;\n"
    );
    assert_eq!(
        parts(&scratch, "--partitions 3 -uk1,1 in"),
        "1 d;\n2 f;\n3 e;\n"
    );
}

#[test]
fn ranges_bound_the_value_of_the_first_key() {
    let scratch = Scratch::new();
    scratch.write("in", "a 100\nb 60\nc 9\nd 80\ne 80.5\n");
    for order in ["--by 2", "--by 2 -u", "-k2,2", "-k2,2g -k1,1", "-sk2n"] {
        let found = parts(&scratch, &format!("{order} --ranges '<60,<=80' in"));
        assert_eq!(found, "c 9;\nb 60;d 80;\ne 80.5;a 100;\n", "{order}");
    }
    for order in ["--by 2:desc", "-k2,2nr"] {
        let found = parts(&scratch, &format!("{order} --ranges '<60,<=80' in"));
        assert_eq!(found, "c 9;\nd 80;b 60;\na 100;e 80.5;\n", "{order}");
    }
    assert_eq!(
        parts(&scratch, "--ranges '<=b,<d' in"),
        "a 100;\nb 60;c 9;\nd 80;e 80.5;\n"
    );
}
