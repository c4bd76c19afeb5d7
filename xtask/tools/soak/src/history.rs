//! What the server, the agents and the approver saw for themselves.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Promise {
    NoWriteUnconfirmed,
    NoWriteTwice,
    NoAnswerMissing,
    OneCreditEach,
    NoPoolOverdrawn,
    NothingStuck,
    EachCompletionRan,
    NoAccessAfterItsEnd,
    NoTopUpSpentTwice,
}

/// One call. Its id is also among its arguments, so the server knows it.
#[derive(Debug, Default)]
pub(crate) struct Call {
    pub(crate) workspace: &'static str,
    pub(crate) is_write: bool,
    /// Set before an approval is sent, since one that gets no answer may still count.
    pub(crate) is_approved: bool,
    /// How often the server ran it.
    pub(crate) runs: u32,
    /// Every status that its agent was given, or `held`.
    pub(crate) answers: BTreeSet<String>,
}

/// Writes that two agents ask for with the same arguments, so the server cannot tell them apart.
#[derive(Debug, Default)]
pub(crate) struct Twins {
    /// The ids of the calls for which an approval was sent.
    pub(crate) approved: BTreeSet<String>,
    pub(crate) runs: usize,
    /// How many of the agents were told `completed`.
    pub(crate) completions: usize,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) calls: BTreeMap<String, Call>,
    pub(crate) twins: BTreeMap<String, Twins>,
    pub(crate) answers: usize,
    pub(crate) findings: BTreeMap<Promise, Vec<String>>,
}

impl History {
    pub(crate) fn call(&mut self, id: &str) -> &mut Call {
        self.calls.entry(id.to_owned()).or_default()
    }

    pub(crate) fn find(&mut self, promise: Promise, finding: String) {
        self.findings.entry(promise).or_default().push(finding);
    }

    pub(crate) fn summary(&self) -> String {
        self.counts().map(|(count, what)| format!("{count} {what}")).join(", ")
    }

    /// A run in which one of these never happened proves too little.
    pub(crate) fn check_coverage(&self) -> Result<()> {
        for (count, what) in self.counts() {
            ensure!(count > 0, "the run had no {what}");
        }
        Ok(())
    }

    fn counts(&self) -> [(usize, &'static str); 6] {
        let count = |is_write: bool, test: fn(&Call) -> bool| {
            self.calls.values().filter(|call| call.is_write == is_write && test(call)).count()
        };
        [
            (count(false, |call| call.answers.contains("completed")), "reads completed"),
            (count(false, |call| call.answers.contains("refused")), "reads refused for credits"),
            (count(true, |call| call.answers.contains("completed")), "writes completed"),
            (
                count(true, |call| call.answers.contains("outcomeUnknown")),
                "writes of unknown outcome",
            ),
            (count(true, |call| !call.is_approved), "writes denied"),
            (
                self.twins.values().filter(|twins| twins.completions == 2).count(),
                "pairs of identical writes completed",
            ),
        ]
    }
}
