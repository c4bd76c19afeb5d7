//! The built-in policies, as a connector's `approval` option names them.

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, SeqAccess, value::SeqAccessDeserializer},
};

/// Which reads need a person, and which calls are denied. A write always needs a person.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PolicySpec {
    /// No read needs a person.
    #[default]
    Never,
    /// The first use of a tool by a caller in a session needs a person.
    Once,
    /// Every call needs a person.
    Always,
    /// A model judges, and asks a person on any doubt.
    Auto,
    /// The first rule that matches answers.
    #[serde(untagged)]
    Rules(Vec<Rule>),
}

/// One rule. The first whose condition holds gives the policy's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// CEL over `toolName` (qualified), `toolInput`, `approvedTools`, `session`, `principal` and
    /// `callId`.
    pub when: String,
    /// What the policy then says.
    pub answer: Verdict,
    /// What the agent is told of a denial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a rule says about the calls that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// No opinion: a read runs, and a write needs a person.
    NotApplicable,
    /// A person must confirm the call.
    UserApproval,
    /// A read may run. A write still needs a person.
    Approved,
    /// The call must not run.
    Denied,
}

/// By hand, because an untagged variant would hide what is wrong with a rule.
impl<'de> Deserialize<'de> for PolicySpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SpecVisitor)
    }
}

struct SpecVisitor;

impl<'de> de::Visitor<'de> for SpecVisitor {
    type Value = PolicySpec;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(r#""never", "once", "always", "auto", or a list of {when, answer} rules"#)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<PolicySpec, E> {
        match name {
            "never" => Ok(PolicySpec::Never),
            "once" => Ok(PolicySpec::Once),
            "always" => Ok(PolicySpec::Always),
            "auto" => Ok(PolicySpec::Auto),
            _ => Err(E::invalid_value(de::Unexpected::Str(name), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, rules: A) -> Result<PolicySpec, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(rules)).map(PolicySpec::Rules)
    }
}
