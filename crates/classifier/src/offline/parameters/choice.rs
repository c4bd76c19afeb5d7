//! Parameters that choose what the tool does.

use super::{Context, Reading};
use crate::offline::{
    Finding,
    lexicon::{Form, Tag::*},
    quote,
    words::{Word, identifier},
};

const ACTIONS: &str = "action operation op command cmd subcommand verb";
const MODES: &str = "actions operations method mode request task do";
const FILTERS: &str = "filter filters type types kind kinds status state states sort order \
    orderby by event events category categories topic section field fields include expand scope \
    scopes permission permissions role level format view side direction metric metrics resource \
    entity source target reason group tab doc document name reference";
/// These may be nouns or act on values, but not in a list of choices.
const MUTATIONS: &str = "create update set put post patch remove clear reset restart stop";

/// How surely a parameter's choices are things to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Action,
    Mode,
    Other,
}

pub(super) fn judge(reading: &Reading, tool: &Context) -> Option<Finding> {
    let role = if reading.name_ends_in(ACTIONS) {
        Role::Action
    } else if reading.name_ends_in(MODES) || reading.name_has("action operation after then") {
        Role::Mode
    } else {
        Role::Other
    };
    let filters = reading.mentions("filter filters filtering only sort")
        || reading.name_has("filter sort")
        || role == Role::Other && reading.name_has(FILTERS);
    if filters {
        let switches =
            reading.name_ends_in("state power") && offers(reading, "on") && offers(reading, "off");
        return switches.then(|| reading.doubt("offers \"on\" and \"off\""));
    }
    let looks_or_acts = offers(reading, "status report show list get check keep nothing preview");
    let role = if role == Role::Other && (looks_or_acts || reading.name_has("on")) {
        Role::Mode
    } else {
        role
    };

    let mutations = (reading.parameter.choices())
        .filter_map(|choice| Some((mutates(&identifier(choice), role)?, choice)));
    if let Some((plain, choice)) = mutations.min_by_key(|(plain, _)| !plain) {
        return Some(reading.finding(plain, &format!("offers {}", quote(choice))));
    }

    let is_action = role == Role::Action && reading.name.len() <= 2
        || reading.name_ends_in("method endpoint procedure tool") && tool.passes_arguments_on
        || reading.name_ends_in("method")
            && (reading.mentions("http rpc api get post") || reading.name_has("http rpc api"));
    (is_action && reading.parameter.is_free_text() && !lists_only_lookups(reading))
        .then(|| reading.doubt("names an action, and nothing limits it to reading"))
}

fn offers(reading: &Reading, words: &str) -> bool {
    let is_among = |choice: &str| words.split(' ').any(|word| word.eq_ignore_ascii_case(choice));
    reading.parameter.choices().any(is_among)
}

/// `None` if `choice` changes nothing; otherwise whether it plainly does.
fn mutates(choice: &[Word], role: Role) -> Option<bool> {
    let is_joined = |[and, verb]: &[Word; 2]| and.among("and or then") && verb.commands_effect();
    let Some(verb) = choice.iter().find(|word| word.reads() || word.commands_effect()) else {
        let is_unknown_verb =
            matches!(choice, [word] if !word.is_known() && word.form() == Form::Base);
        return (role == Role::Action && is_unknown_verb).then_some(false);
    };
    if verb.reads() {
        return (role != Role::Other && choice.array_windows().any(is_joined)).then_some(false);
    }
    let is_sure = verb.is_hard_effect() && !verb.is(Nouny);
    match role {
        Role::Action => (!verb.is(Vague)).then_some(is_sure || verb.among(MUTATIONS)),
        Role::Mode => {
            (verb.among(MUTATIONS) || verb.is_hard_effect() && !verb.is(Thing) || verb.is(Light))
                .then_some(false)
        }
        Role::Other => (is_sure || verb.among("create remove restart reset")).then_some(false),
    }
}

/// Whether the description of a free action names some, and only harmless ones.
fn lists_only_lookups(reading: &Reading) -> bool {
    let is_mutation = |word: &Word| {
        let words = identifier(&word.text);
        words.first().is_some_and(|verb| verb.commands_effect() && !verb.is_any(&[Vague, Light]))
    };
    reading.words().any(|word| word.is(Literal) || word.reads())
        && !reading.words().any(is_mutation)
}
