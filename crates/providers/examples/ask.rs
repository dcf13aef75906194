//! Asks one model for a word, with the settings and variables that prill would use:
//! `cargo run -p prill-providers --example ask -- PROVIDER [MODEL]`. Without a model it lists them.
//! `scripts/real/sigv4_oracle.py` uses it to make real signed requests.

use std::error::Error;

use prill_config::{Connection, LoadOptions};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let provider = arguments.next().ok_or("usage: ask PROVIDER [MODEL]")?;
    let options =
        LoadOptions { cwd: std::env::current_dir()?, env: std::env::vars().collect(), ..Default::default() };
    let (config, _) = prill_config::load(&options);
    let outcome = match arguments.next() {
        Some(model) => {
            let connection = Connection { model: Some(model), ..Connection::default() };
            serde_json::to_string(&prill_providers::test_connection(&config, &provider, &connection).await?)
        }
        None => serde_json::to_string(&prill_providers::models(&config, &provider).await?),
    };
    println!("{}", outcome?);
    Ok(())
}
