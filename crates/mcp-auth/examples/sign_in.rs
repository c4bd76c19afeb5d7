//! Signs in to an MCP server from a terminal and saves the grant: `sign_in URL > grant.json`.

use std::sync::Arc;

use bytes::Bytes;
use mcp_auth::{Application, Attempt, Callback, Challenge, Http, HttpError, OAuthClient, Server};
use url::Url;

struct Reqwest(reqwest::Client);

#[async_trait::async_trait]
impl Http for Reqwest {
    async fn send(&self, req: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let mut answer = self.0.execute(req.try_into()?).await?;
        let mut response = http::Response::new(Bytes::new());
        *response.status_mut() = answer.status();
        *response.headers_mut() = std::mem::take(answer.headers_mut());
        *response.body_mut() = answer.bytes().await?;
        Ok(response)
    }
}

#[tokio::main]
async fn main() -> Result<(), HttpError> {
    let server = Server::new(std::env::args().nth(1).ok_or("usage: sign_in URL")?.parse()?);
    #[expect(deprecated, reason = "ring builds everywhere without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    let redirect_uri = "http://127.0.0.1:8976/callback".parse()?;
    let application = Application { name: "Example".into(), redirect_uri, metadata_url: None };
    let oauth = OAuthClient::new(Arc::new(Reqwest(http)), application);

    let pending = oauth.begin(Attempt::first(&server, &Challenge::default())).await?;
    eprintln!("Open {}\nThen paste the address that the browser ends up at:", pending.url());
    let address: Url = std::io::stdin().lines().next().ok_or("no address")??.parse()?;
    let callback = Callback::parse(address.query().unwrap_or_default())?;
    println!("{}", serde_json::to_string(&oauth.finish(&pending, &callback).await?)?);
    Ok(())
}
