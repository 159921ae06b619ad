//! What one request may do.

use super::{Limits, Policy};
use crate::model::Error;

/// What one request may do: the policy, tightened by the request's options.
#[derive(Debug, Clone)]
pub struct EffectivePolicy {
    pub policy: Policy,
    pub image: String,
    pub limits: Limits,
    pub exit_code_only: bool,
    pub never_rerun: bool,
    pub is_an_evaluation: bool,
    /// The command is the base's, so the change must not get to say what it does.
    pub guards_its_script: bool,
    pub require_red: bool,
    pub mutate: bool,
    pub repeat: usize,
    pub held_out: Option<String>,
}

impl EffectivePolicy {
    /// Whether more is asked than that the command passes.
    pub fn asks_about_tests(&self) -> bool {
        self.require_red || self.mutate
    }

    /// A contract's check has its own say on these, within the policy. One that runs no test is asked nothing of tests.
    pub fn for_check(&self, exit_code_only: bool, require_red: bool) -> Result<Self, Error> {
        if !exit_code_only {
            return Ok(Self { exit_code_only, require_red: require_red || self.require_red, ..self.clone() });
        } else if !self.policy.rules.commands.exit_code_only {
            return Err(self.policy.refuses("the contract's `exit_code_only`. Use another policy"));
        }
        Ok(Self {
            exit_code_only,
            require_red: false,
            mutate: false,
            held_out: None,
            guards_its_script: true,
            ..self.clone()
        })
    }

    /// The policy's rule holds wherever a test runner ran, even if only an exit status was claimed.
    pub fn tries_mutants(&self) -> bool {
        self.mutate || self.policy.rules.mutation.min_noticed > 0.0
    }
}
