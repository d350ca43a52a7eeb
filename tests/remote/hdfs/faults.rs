//! Faults of the network. Each ends in the right answer or a clear error.

use std::net::TcpListener;

use super::Place;
use super::proxy::{Fault, Moment, Proxy};

const IN_A_BLOCK: usize = 300_000;

/// Starts a script in which `$V` is the place by way of `port`, and waits are short.
fn through(port: u16) -> String {
    format!(
        r#"V=hdfs://127.0.0.1:{port}$P; export HADOOP_CONF_DIR=.
           site ipc.client.rpc-timeout.ms 5000 dfs.client.socket-timeout 1000
        "#
    )
}

fn with_input() -> Place {
    let place = Place::new();
    place.run("seq 500000 > in; put in in");
    place
}

#[test]
fn a_transfer_that_breaks_is_resumed() {
    let place = with_input();
    for fault in [Fault::Close, Fault::Stall, Fault::FlipBit] {
        let proxy = Proxy::start(fault, Moment::Reading(IN_A_BLOCK), |moment| moment < 3);
        place.run(&(through(proxy.port) + "kway cat $V/in | cmp - in"));
        assert_eq!(proxy.faults(), 3);
    }
}

#[test]
fn a_data_node_that_gives_nothing_sound_fails_the_job() {
    let place = with_input();
    for fault in [Fault::Close, Fault::Stall, Fault::FlipBit] {
        let proxy = Proxy::start(fault, Moment::Reading(2000), |_| true);
        let job = through(proxy.port) + "kway count $V/in";
        place.refuses(&job, &["/in'", "no DataNode"]);
    }
}

#[test]
fn a_listing_goes_on_after_a_lost_page() {
    let place = Place::new();
    place.run("seq -w 250 > in; kway split --name '{1}' in -O $H/out");
    let proxy = Proxy::start(Fault::Close, Moment::Answering("getListing"), |it| it == 1);
    place.run(&(through(proxy.port) + "kway cat $V/out | cmp - in"));
    assert_eq!(proxy.faults(), 1);
}

#[test]
fn a_name_node_that_is_down_or_silent_is_reported() {
    let place = with_input();
    // Connections wait in its queue, and nothing answers them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let name_node = format!("the NameNode at 127.0.0.1:{port}");
    place.refuses(
        &(through(port) + "kway cat $V/in"),
        &[&name_node, "within 5s"],
    );
    drop(silent);
    place.refuses(&(through(port) + "kway cat in -O $V/out"), &[&name_node]);
    let proxy = Proxy::start(Fault::Stall, Moment::Asking("getBlockLocations"), |_| true);
    place.refuses(
        &(through(proxy.port) + "kway cat $V/in"),
        &["did not answer"],
    );
}

#[test]
fn a_name_service_passes_over_a_name_node_that_is_down() {
    let down = Proxy::start(Fault::Close, Moment::Asking("getFileInfo"), |_| true);
    with_input().run(&format!(
        r#"export HADOOP_CONF_DIR=.
           site fs.defaultFS hdfs://pair dfs.ha.namenodes.pair a,b \
               dfs.namenode.rpc-address.pair.a 127.0.0.1:{} dfs.namenode.rpc-address.pair.b "${{HDFS#*//}}"
           kway cat hdfs://$P/in -o hdfs://pair$P/out; get out | cmp - in"#,
        down.port
    ));
    assert!(down.faults() > 0);
}

#[test]
fn a_write_that_breaks_leaves_the_old_output() {
    let place = with_input();
    place.run("echo old | kway cat -o $H/file; echo old | kway cat -O $H/folder");
    for fault in [Fault::Close, Fault::Stall, Fault::FlipBit] {
        let proxy = Proxy::start(fault, Moment::Writing(IN_A_BLOCK), |_| true);
        for output in ["-o $V/file", "-O $V/folder --overwrite"] {
            let job = format!("{} kway cat in {output}", through(proxy.port));
            place.refuses(&job, &["cannot", "DataNode"]);
        }
        assert_eq!(proxy.faults(), 2);
        let left = place.run("names; kway cat $H/file $H/folder");
        assert_eq!(left, "file folder in\nold\nold\n");
    }
}

#[test]
fn a_commit_whose_answer_is_lost_is_seen_to_be_made() {
    let place = Place::new();
    place.run("echo old | kway cat -O $H/out");
    let proxy = Proxy::start(Fault::Close, Moment::Answering("rename2"), |_| true);
    let job = through(proxy.port) + "echo new | kway cat -O $V/out --overwrite";
    assert_eq!(place.run(&(job + "; names; kway cat $H")), "out\nnew\n");
    assert_eq!(proxy.faults(), 2);
}

#[test]
fn a_commit_that_fails_halfway_puts_the_old_folder_back() {
    let place = Place::new();
    place.run("echo old | kway cat -O $H/out");
    let proxy = Proxy::start(Fault::Close, Moment::Asking("rename2"), |it| it == 1);
    let job = through(proxy.port) + "echo new | kway cat -O $V/out --overwrite";
    place.refuses(&job, &["cannot move the output"]);
    assert_eq!(place.run("names; kway cat $H"), "out\nold\n");
}
