use std::fs;

use futures_util::future::join_all;
use prill_testkit::{Response, Server};
use tempfile::{TempDir, tempdir};

use super::*;

async fn in_folder() -> (TempDir, Artifacts) {
    let root = tempdir().unwrap();
    let store = Artifacts::open("shared", root.path(), &Environment::default()).await.unwrap();
    (root, store)
}

async fn in_bucket(server: &Server) -> Result<Artifacts, FleetError> {
    let url = server.url();
    let env = [
        ("AWS_ENDPOINT_URL", url.as_str()),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
    ];
    Artifacts::open("s3://bench/a b", Path::new(""), &env.into_iter().collect()).await
}

#[tokio::test]
async fn of_many_claims_at_once_one_stands() {
    let (_root, store) = in_folder().await;
    let claim = async |number| store.claim("t1", store.put(vec![number]).await.unwrap()).await.unwrap();
    let standing = join_all((0..32).map(claim)).await;
    assert_eq!(standing, vec![store.result("t1").await.unwrap().unwrap(); 32]);
}

#[tokio::test]
async fn a_damaged_result_counts_as_none_and_can_be_replaced() {
    let (root, store) = in_folder().await;
    let first = store.claim("t1", store.put(b"first".to_vec()).await.unwrap()).await.unwrap();
    fs::write(root.path().join(format!("shared/blobs/{first}")), "fir").unwrap();
    assert!(store.get(&first).await.unwrap_err().to_string().contains("no whole copy"));
    assert_eq!(store.result("t1").await, Ok(None));

    let second = store.put(b"second".to_vec()).await.unwrap();
    assert_eq!(store.claim("t1", second.clone()).await, Ok(second.clone()));
    assert_eq!(store.result("t1").await, Ok(Some(second)));
}

#[tokio::test]
async fn a_newer_store_is_refused_untouched() {
    let (root, _) = in_folder().await;
    fs::write(root.path().join("shared/format"), "2\n").unwrap();
    let refusal = Artifacts::open("shared", root.path(), &Environment::default()).await.err().unwrap();
    assert!(refusal.to_string().contains("update prill"));
    assert_eq!(fs::read_to_string(root.path().join("shared/format")).unwrap(), "2\n");
}

#[tokio::test]
async fn names_from_elsewhere_never_become_paths() {
    let (_root, store) = in_folder().await;
    assert!(store.result("../format").await.is_err());
    assert!(serde_json::from_str::<Digest>(r#""../format""#).is_err());
}

#[tokio::test]
async fn a_claim_that_loses_in_a_bucket_yields_to_the_first() {
    let (first, mut is_claimed) = (Digest::of(b"first"), false);
    let claim = first.to_string();
    let server = Server::start(move |request| match (request.method.as_str(), request.path.as_str()) {
        ("PUT", "/bench/a%20b/format") => Response::new(200, "text/plain", ""),
        ("PUT", _) => {
            is_claimed = request.headers["if-none-match"] == "*";
            Response::new(412, "text/xml", "")
        }
        (_, "/bench/a%20b/results/t1") if is_claimed => Response::new(200, "text/plain", claim.clone()),
        (_, "/bench/a%20b/results/t1") => Response::not_found(),
        _ => Response::new(200, "text/plain", "first"),
    });
    assert_eq!(in_bucket(&server).await.unwrap().claim("t1", Digest::of(b"second")).await, Ok(first));
}

#[tokio::test]
async fn a_busy_bucket_is_asked_again_and_a_refusal_quotes_only_its_code() {
    let mut statuses = [503, 403].into_iter();
    let body = "<Error><Code>InvalidToken</Code><Token-0>private</Token-0></Error>";
    let server = Server::start(move |_| Response::new(statuses.next().unwrap(), "text/xml", body));
    assert_eq!(
        in_bucket(&server).await.err().unwrap().to_string(),
        "s3://bench/a b answered 403 InvalidToken; check the AWS credentials, and that they may get, put and list \
         objects there."
    );
}

#[test]
fn a_bucket_has_its_url() {
    let url = |address, endpoint| {
        s3::base_url(address, "eu-west-1", &[("AWS_ENDPOINT_URL", endpoint)].into_iter().collect()).ok()
    };
    assert_eq!(url("bench", "").unwrap(), "https://bench.s3.eu-west-1.amazonaws.com/");
    assert_eq!(url("a.b/x//y+z/", "").unwrap(), "https://s3.eu-west-1.amazonaws.com/a.b/x/y%2Bz/");
    assert_eq!(url("bench/x", "http://store.test:9000/").unwrap(), "http://store.test:9000/bench/x/");
    for (address, endpoint) in [
        ("", ""),
        ("id:key@bench", ""),
        ("bench/../x", ""),
        ("bench", "store:9000"),
        ("bench", "http://a:b@c"),
    ] {
        assert_eq!(url(address, endpoint), None, "{address} {endpoint}");
    }
}
