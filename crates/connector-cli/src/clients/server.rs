//! One entry of a client's list, with its variables filled in.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use url::{Host, Url};

use super::Entry;
use crate::{files, terminal, variables};

const MAX_NAME_CHARS: usize = 32;

/// How to reach a server.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Server {
    Remote(Remote),
    Local(Launch),
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Remote {
    pub(crate) url: Url,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) scopes: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Launch {
    /// The command line as the file has it, with its variables not filled in.
    written: String,
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<PathBuf>,
}

/// The values of VS Code's `${input:…}`, which it keeps outside its files.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) known: BTreeMap<String, String>,
    pub(crate) declared: Vec<Value>,
    pub(crate) may_ask: bool,
}

impl Inputs {
    fn get(&mut self, id: &str) -> Result<String> {
        if let Some(value) = self.known.get(id) {
            return Ok(value.clone());
        }
        let declared = self.declared.iter().find(|input| input["id"] == id).unwrap_or(&Value::Null);
        let asked = if self.may_ask {
            let about = declared["description"].as_str().unwrap_or(id);
            Some(terminal::ask_secret(about)?).filter(|answer| !answer.is_empty())
        } else {
            None
        };
        let value = asked.or_else(|| declared["default"].as_str().map(str::to_owned));
        let value = value.with_context(|| format!("it needs a value; give --input {id}=VALUE"))?;
        self.known.insert(id.into(), value.clone());
        Ok(value)
    }
}

impl Server {
    /// Reads `entry`. The error says why it cannot be imported.
    pub(crate) fn read(entry: &Entry, inputs: &mut Inputs) -> Result<Self> {
        let json = &entry.definition;
        ensure!(json.is_object(), "it is not an object");
        ensure!(!entry.disabled, "it is disabled");
        ensure!(json["headersHelper"].is_null(), "its headers come from a helper program");
        let kind = json["type"].as_str().or(json["transport"].as_str()).map(str::to_lowercase);
        let mut strings = Strings { inputs, project: entry.project.as_deref() };
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find(|key| !json[key].is_null());
        match (url, json["command"].is_null(), kind.as_deref()) {
            (Some(_), false, None) => bail!("it has both a url and a command, and no type"),
            (_, false, None | Some("stdio")) => strings.launch(json).map(Self::Local),
            (Some(key), ..) => strings.remote(key, json).map(Self::Remote),
            (None, false, Some(kind)) => bail!("its type is {kind}, but it has no url"),
            (None, true, _) => bail!("it has neither a url nor a command"),
        }
    }

    /// What a person needs to recognise it, without the values of its headers and environment.
    pub(crate) fn summary(&self) -> String {
        let (what, secrets) = match self {
            Self::Remote(Remote { url, headers, .. }) => {
                (url.origin().ascii_serialization() + url.path(), headers)
            }
            Self::Local(launch) => (format!("runs {}", launch.written), &launch.env),
        };
        let names: Vec<_> = secrets.keys().map(String::as_str).collect();
        if names.is_empty() { what } else { format!("{what}, with {}", names.join(", ")) }
    }
}

/// The `host:port` that the egress guard must be told of, if `url` is plainly not public.
pub(crate) fn private_endpoint(url: &Url) -> Option<String> {
    let is_private = |address: IpAddr| match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_private(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    };
    let host = url.host()?;
    let local = match host {
        Host::Ipv4(address) => is_private(address.into()),
        Host::Ipv6(address) => is_private(address.into()),
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
    };
    Some(format!("{host}:{}", url.port_or_known_default()?)).filter(|_| local)
}

struct Strings<'a> {
    inputs: &'a mut Inputs,
    project: Option<&'a Path>,
}

impl Strings<'_> {
    fn remote(&mut self, key: &str, json: &Value) -> Result<Remote> {
        let url = Url::parse(&self.one(key, &json[key])?).context("its url is invalid")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "its url is not http or https");
        let headers = json.get("headers").unwrap_or(&json["requestInit"]["headers"]);
        let mut oauth = |claude: &str, cursor: &str| {
            let given = json["oauth"].get(claude).or(json["auth"].get(cursor));
            given.map(|value| self.one(claude, value)).transpose()
        };
        Ok(Remote {
            url,
            client_id: oauth("clientId", "CLIENT_ID")?,
            client_secret: oauth("clientSecret", "CLIENT_SECRET")?,
            scopes: self.scopes(json["oauth"].get("scopes").unwrap_or(&json["auth"]["scopes"]))?,
            headers: self.map("headers", headers)?,
        })
    }

    /// Claude Code has them in one text, between spaces. Cursor and Gemini CLI have a list.
    fn scopes(&mut self, given: &Value) -> Result<Vec<String>> {
        let texts = one_or_many(given).iter().map(|text| self.one("scopes", text));
        Ok(texts
            .collect::<Result<Vec<_>>>()?
            .join(" ")
            .split_whitespace()
            .map(Into::into)
            .collect())
    }

    fn launch(&mut self, json: &Value) -> Result<Launch> {
        let mut command = self.one("command", &json["command"])?.trim().to_owned();
        let mut args = match &json["args"] {
            Value::Null => Vec::new(),
            Value::Array(args) => {
                args.iter().map(|arg| self.one("args", arg)).collect::<Result<_>>()?
            }
            _ => bail!("its args are not a list"),
        };
        // Cursor takes a whole command line here.
        if args.is_empty() && !Path::new(&command).exists() {
            args = shlex::split(&command).context("its command has an unclosed quote")?;
            ensure!(!args.is_empty(), "its command is empty");
            command = args.remove(0);
        }
        let mut env = BTreeMap::new();
        if let Some(file) = self.path("envFile", json)? {
            for pair in dotenvy::from_read_iter(files::read_text(&file)?.as_bytes()) {
                // The parser's own error would quote the line.
                env.extend([pair
                    .ok()
                    .with_context(|| format!("{} is malformed", file.display()))?]);
            }
        }
        env.extend(self.map("env", &json["env"])?);
        let cwd = self.path("cwd", json)?.or(self.project.map(PathBuf::from));
        let words = [&json["command"], &json["args"]].into_iter().flat_map(one_or_many);
        let written = words.map(terminal::cell).collect::<Vec<_>>().join(" ").trim().into();
        Ok(Launch { written, command, args, env, cwd })
    }

    fn path(&mut self, key: &str, json: &Value) -> Result<Option<PathBuf>> {
        let Some(given) = json.get(key).filter(|given| !given.is_null()) else { return Ok(None) };
        let given = self.one(key, given)?;
        Ok(Some(self.folder()?.join(given)))
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(self.project.map_or_else(std::env::current_dir, |project| Ok(project.into()))?)
    }

    fn map(&mut self, key: &str, json: &Value) -> Result<BTreeMap<String, String>> {
        ensure!(json.is_null() || json.is_object(), "its {key} is not an object");
        let members = json.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        members.map(|(name, value)| Ok((name.clone(), self.one(key, value)?))).collect()
    }

    fn one(&mut self, key: &str, json: &Value) -> Result<String> {
        match json {
            Value::String(text) => variables::expand(text, |name| self.variable(name)),
            Value::Number(_) | Value::Bool(_) => Ok(json.to_string()),
            _ => bail!("its {key} holds something other than text"),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Option<String>> {
        if let Some(id) = name.strip_prefix("input:") {
            return self.inputs.get(id).map(Some);
        }
        let path = match name {
            "userHome" => etcetera::home_dir()?,
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" => self.folder()?,
            "workspaceFolderBasename" => self.folder()?.file_name().unwrap_or_default().into(),
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR_STR.into(),
            _ => return Ok(variables::from_environment(name)),
        };
        Ok(Some(path.to_string_lossy().into_owned()))
    }
}

fn one_or_many(json: &Value) -> &[Value] {
    match json {
        Value::Null => &[],
        Value::Array(many) => many,
        one => std::slice::from_ref(one),
    }
}

/// A valid connector name for what a client calls `label`: "My Shop" becomes `my-shop`.
pub(crate) fn connector_name(label: &str) -> String {
    let plain: String = label.nfkd().filter(|c| !is_combining_mark(*c)).collect();
    let mut name = String::new();
    for c in plain.to_lowercase().chars() {
        if c.is_ascii_alphanumeric() {
            name.push(c);
        } else if !name.is_empty() && !name.ends_with(['-', '_']) {
            name.push(if c == '_' { c } else { '-' });
        }
    }
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        name.insert_str(0, "server-");
    }
    name.truncate(MAX_NAME_CHARS);
    name.trim_end_matches(['-', '_']).into()
}
