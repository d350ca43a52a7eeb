//! Keys, settings and odd answers, against mock servers. `tests/remote` has the real ones.

mod server;

use std::io;
use std::net::TcpStream;

use self::server::{Request, Server, refuse, respond};
use crate::harness::Scratch;

const KEYS: &str = "export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=hunter2\n";

/// Answers for a bucket that holds the object `k`.
fn one_object(request: &Request, client: &mut TcpStream) -> io::Result<()> {
    match request.line.as_str() {
        "HEAD /b/k" | "GET /b/k" => respond(client, 200, "etag: \"1\"\r\n", "a\n"),
        line if line.contains("list-type") => respond(client, 200, "", "<ListBucketResult/>"),
        _ => refuse(client, 404, "NoSuchKey"),
    }
}

/// That bucket, for requests whose headers have all the `words`.
fn guarded(words: &'static [&str]) -> Server {
    Server::start(
        |request, client| match words.iter().all(|it| request.headers.contains(it)) {
            true => one_object(request, client),
            false => refuse(client, 403, "AccessDenied"),
        },
    )
}

fn metadata_service() -> Server {
    Server::start(|request, client| {
        let body = match request.line.rsplit('/').next() {
            Some("token") => "pass",
            Some("") => "role",
            _ => {
                r#"{"Code": "Success", "AccessKeyId": "instance", "SecretAccessKey": "s", "Token": "session", "Expiration": "2999-01-01T00:00:00Z"}"#
            }
        };
        respond(client, 200, "", body)
    })
}

#[test]
fn keys_and_region_come_from_a_profile_or_its_process() {
    let (scratch, server) = (
        Scratch::new(),
        guarded(&["Credential=mine/", "/eu-north-1/s3/"]),
    );
    scratch.write(
        ".aws/credentials",
        "[plain]\naws_access_key_id = mine\naws_secret_access_key = s\n",
    );
    scratch.write(
        "keys",
        r#"{"Version": 1, "AccessKeyId": "mine", "SecretAccessKey": "s"}"#,
    );
    scratch.write(
        ".aws/config",
        "[profile plain]\nregion = eu-north-1\n\
         [profile made]\nregion = eu-north-1\ncredential_process = cat keys\n\
         [profile broken]\ncredential_process = false\n",
    );
    let read = |profile| {
        format!(
            "{}AWS_PROFILE={profile} kway cat s3://b/k",
            server.settings()
        )
    };
    assert_eq!(scratch.run(&read("plain")), "a\n");
    assert_eq!(scratch.run(&read("made")), "a\n");
    scratch.refuses(&read("broken"), &["credential_process"]);
    scratch.refuses(&read("absent"), &["no AWS profile 'absent'"]);
}

#[test]
fn the_metadata_service_is_asked_once_and_only_if_allowed() {
    let (scratch, metadata) = (Scratch::new(), metadata_service());
    let server = guarded(&["Credential=instance/", "x-amz-security-token: session"]);
    let settings = format!(
        "{}export AWS_EC2_METADATA_SERVICE_ENDPOINT={}\n",
        server.settings(),
        metadata.url
    );
    scratch.refuses(
        &format!("{settings}kway cat s3://b/k"),
        &["no credentials were found"],
    );
    assert!(metadata.lines().is_empty());
    assert_eq!(
        scratch.run(&format!(
            "{settings}AWS_EC2_METADATA_DISABLED=false kway cat s3://b/k"
        )),
        "a\n"
    );
    assert_eq!(metadata.lines().len(), 3);
}

#[test]
fn a_public_bucket_needs_no_keys_and_loopback_no_proxy() {
    let (server, proxy) = (guarded(&[]), guarded(&["nothing"]));
    let (settings, url) = (server.settings(), &proxy.url);
    let script = format!(
        "{settings}unset no_proxy NO_PROXY; http_proxy={url} ALL_PROXY={url} kway cat s3a://b/k"
    );
    assert_eq!(Scratch::new().run(&script), "a\n");
    assert!(proxy.lines().is_empty());
}

#[test]
fn a_bucket_is_followed_to_its_region() {
    let server =
        Server::start(
            |request, client| match request.headers.contains("/ap-south-1/s3/") {
                true => one_object(request, client),
                false => respond(client, 301, "x-amz-bucket-region: ap-south-1\r\n", ""),
            },
        );
    assert_eq!(
        Scratch::new().run(&format!("{}{KEYS}kway cat s3://b/k", server.settings())),
        "a\n"
    );
}

#[test]
fn a_server_that_echoes_the_request_leaks_nothing() {
    for (status, element) in [
        (403, "Message"),
        (400, "Code"),
        (503, "Message"),
        (200, "Message"),
    ] {
        let server = Server::start(move |request, client| {
            let token = request.header("x-amz-security-token");
            respond(
                client,
                status,
                "",
                &format!("<Error><{element}>{token}</{element}></Error>"),
            )
        });
        let (scratch, settings) = (Scratch::new(), server.settings());
        let job =
            "AWS_MAX_ATTEMPTS=2 AWS_SESSION_TOKEN=hunter3 kway count s3://b/k --stats-file stats";
        let said = scratch.run(&format!("{settings}{KEYS}! {job} 2>&1; cat stats"));
        assert!(
            said.contains("s3://b/k") && !said.contains("hunter"),
            "{said}"
        );
    }
}

#[test]
fn a_listing_that_cannot_be_whole_is_refused() {
    for (page, word) in [
        ("<IsTruncated>true</IsTruncated>", "cut its listing short"),
        (
            "<IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken>",
            "cut its listing short",
        ),
        (
            "<Contents><Key>d/</Key><Size>5</Size></Contents>",
            "has data",
        ),
        (
            "<CommonPrefixes><Prefix>d/../</Prefix></CommonPrefixes>",
            "'d/../'",
        ),
        (
            "<Contents><Key>elsewhere</Key><Size>5</Size></Contents>",
            "not S3's",
        ),
    ] {
        let server = Server::start(move |_, client| {
            respond(
                client,
                200,
                "",
                &format!("<ListBucketResult>{page}</ListBucketResult>"),
            )
        });
        Scratch::new().refuses(
            &format!("{}{KEYS}kway cat s3://b/d/", server.settings()),
            &[word],
        );
    }
}

/// MinIO and SeaweedFS cannot hold such keys, but AWS does.
#[test]
fn an_empty_name_and_an_object_beside_its_namesake_folder_are_read() {
    let server = Server::start(|request, client| {
        let object =
            |key| format!("<Contents><Key>{key}</Key><Size>2</Size><ETag>1</ETag></Contents>");
        let folder = |key| format!("<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>");
        let page = match request
            .line
            .split(['&', ' '])
            .find_map(|it| it.strip_prefix("prefix="))
        {
            Some("d%2F") => object("d/a") + &folder("d//") + &folder("d/a/"),
            Some("d%2F%2F") => object("d//x"),
            Some("d%2Fa%2F") => object("d/a/y"),
            Some(_) => String::new(),
            None if ["/d/a", "/d//x", "/d/a/y"]
                .iter()
                .any(|it| request.line.ends_with(it)) =>
            {
                return respond(
                    client,
                    200,
                    "etag: 1\r\n",
                    &format!("{}\n", &request.line[request.line.len() - 1..]),
                );
            }
            None => return refuse(client, 404, "NoSuchKey"),
        };
        respond(
            client,
            200,
            "",
            &format!("<ListBucketResult>{page}</ListBucketResult>"),
        )
    });
    let (scratch, settings) = (Scratch::new(), server.settings() + KEYS);
    let read = scratch.run(&format!(
        "{settings}kway cat s3://b/d s3://b/d/a/ 's3://b/d//*'"
    ));
    assert_eq!(read, "x\na\ny\ny\nx\n");
    scratch.refuses(
        &format!("{settings}kway cat s3://b/d/a"),
        &["both an object and a folder"],
    );
}

#[test]
fn spill_and_cache_folders_must_be_local() {
    let (scratch, server) = (Scratch::new(), guarded(&[]));
    for option in ["--cache s3://b/c", "--spill-size 4K -T s3://b/t"] {
        let script = format!("{}seq 9999 > in; kway sort in {option}", server.settings());
        scratch.refuses(&script, &["'s3'", "local"]);
    }
    assert!(server.lines().is_empty());
}
