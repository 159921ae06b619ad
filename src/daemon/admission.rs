//! Before anything runs: which claims a request has, and on what terms it is admitted.

use super::verification::Verifier;
use crate::{
    ecosystems::{Ecosystem, choice},
    model::{
        Error,
        claim::{Assertion, Claim, Claims, Options, RecordedCommand, Request, RunRecord, Suite},
        contract::Contract,
        image::ImageSelection,
        policy::{Caller, EffectivePolicy},
        tree::{RelPath, Snapshot},
    },
    sandbox::docker::HeldImage,
    snapshot::RequestBlobs,
};

/// What is to be judged, once a suite has been turned into claims.
pub struct ResolvedClaims {
    pub claims: Vec<Claim>,
    pub gating_errors: Vec<String>,
    /// The name of the registered suite that the claims came from.
    pub secret: Option<String>,
    /// The base's. Its claims come after the caller's own.
    pub contract: Option<Contract>,
}

/// On what terms a request runs.
pub struct Admission {
    pub effective: EffectivePolicy,
    pub selection: ImageSelection,
    /// Looked up once, so that the runs, the report and an approval all have the same image. None if there is no
    /// command or no pin. The first run then says what is wrong.
    pub image: Option<HeldImage>,
}

impl Verifier {
    pub(super) fn resolve_claims(
        &self,
        caller: &Caller,
        request: &mut Request,
        record: &RunRecord,
        snapshot: &mut Snapshot,
        blobs: &RequestBlobs,
    ) -> Result<ResolvedClaims, Error> {
        let name = request.options.held_out.clone();
        let registered = name.as_ref().map(|name| self.held_out(name, blobs)).transpose()?;
        let (tests, registered_suite) =
            registered.map(|registered| (registered.tests, registered.suite)).unwrap_or_default();
        let is_an_evaluation = request.claims.is_null();
        if name.is_some() {
            let fits =
                if is_an_evaluation { registered_suite.is_some() && request.suite.is_null() } else { tests.is_some() };
            if !fits || snapshot.hidden.is_some() {
                return Err(Error::bad_input(
                    "A registered suite goes alone, without --hidden-tests or --suite. `evaluate` needs one that has \
                     a `suite`, and the other commands one that has `tests`.",
                ));
            }
            snapshot.hidden = tests;
        }
        if !is_an_evaluation {
            let base = snapshot.base.as_ref().filter(|_| !request.options.no_contract);
            let contract = base.map(|base| Contract::in_tree(base, blobs, "base")).transpose()?.flatten();
            let mut claims = Claims::parse(&request.claims)?;
            let runs_commands = |claim: &Claim| match &claim.assertion {
                Ok(Assertion::CheckPasses { check, .. }) => !check.exit_code_only,
                other => matches!(other, Ok(Assertion::CommandsPass { .. }) | Err(_)),
            };
            let mut gating_errors = claims.gating_errors(record, contract.is_some());
            if let Some(contract) = &contract {
                let longest = self
                    .settings
                    .current()
                    .policies
                    .get(request.options.policy.as_deref(), caller)?
                    .rules
                    .limits
                    .timeout_seconds;
                contract.tighten(&mut request.options, longest)?;
                claims.claims.extend(contract.claims());
            }
            let Options { require_red, mutate, must_pass, .. } = &request.options;
            let asks_about_tests = snapshot.hidden.is_some() || *require_red || *mutate || !must_pass.is_empty();
            if asks_about_tests && !claims.claims.iter().any(runs_commands) {
                gating_errors.push(
                    "Held-out tests, --require-red, --must-pass and --mutate need a `tests_executed` claim.".into(),
                );
            }
            claims.claims.extend(Claim::that_tests_pass(must_pass, &claims.claims, record));
            return Ok(ResolvedClaims { gating_errors, claims: claims.claims, secret: None, contract });
        }

        if request.options.no_regressions || !request.options.must_pass.is_empty() {
            return Err(Error::bad_input("A suite says what has to pass. Leave --no-regressions and --must-pass out."));
        }
        // A suite's commands may name the held-out files, so every tree has them.
        if let Some(hidden) = snapshot.hidden.take() {
            snapshot.candidate = snapshot.candidate.overlaid_with(&hidden);
            snapshot.base = snapshot.base.as_ref().map(|base| base.overlaid_with(&hidden));
        }
        request.options.held_out = None;
        request.options.is_an_evaluation = true;
        let suite = registered_suite.map_or_else(|| Suite::parse(&request.suite), Ok)?;
        let gating_errors = suite.gating_errors(name.is_none().then_some(&record.run_id));
        Ok(ResolvedClaims { claims: suite.cases, gating_errors, secret: name, contract: None })
    }

    /// A request has one image, which goes by its first command.
    pub(super) fn admit(
        &self,
        caller: &Caller,
        request: &mut Request,
        command: Option<&RecordedCommand>,
        snapshot: &Snapshot,
        blobs: &RequestBlobs,
    ) -> Result<Admission, Error> {
        let settings = self.settings.current();
        let policy = settings.policies.get(request.options.policy.as_deref(), caller)?;
        policy.admit_base(request.base.as_ref())?;
        let Some(command) = command else {
            return Ok(Admission {
                effective: policy.admit(&request.options)?,
                selection: ImageSelection::default(),
                image: None,
            });
        };
        let directory = RelPath::typed(&command.working_dir).unwrap_or_default();
        let mut trees = snapshot.base.iter().chain([&snapshot.candidate]);
        let suited = trees.find_map(|tree| choice::ecosystem(&command.command, tree, &directory)).map(Ecosystem::name);
        request.options.image =
            request.options.image.take().or(suited.filter(|name| policy.lets_choose(name)).map(Into::into));
        let effective = policy.admit(&request.options)?;
        let (selection, project_image) = self.images.selection(caller, &effective, command, snapshot, blobs)?;
        let image = project_image.or_else(|| self.images.held_pin(&effective.image).ok());
        Ok(Admission { effective, selection, image })
    }
}

impl ResolvedClaims {
    pub fn first_command<'a>(&'a self, record: &'a RunRecord) -> Option<&'a RecordedCommand> {
        // The caller's own command must not choose the image that the contract's checks run in.
        let counted = self.claims.iter().flat_map(|claim| &claim.assertion);
        counted
            .filter(|assertion| self.contract.is_none() || matches!(assertion, Assertion::CheckPasses { .. }))
            .find_map(|assertion| match assertion {
                Assertion::CommandSucceeds(recorded) | Assertion::CheckPasses { recorded, .. } => Some(recorded),
                Assertion::CommandsPass { commands, patterns } => record.commands.iter().find(|recorded| {
                    commands.contains(&recorded.command)
                        || patterns.iter().any(|pattern| pattern.matches(&recorded.command))
                }),
                _ => None,
            })
    }
}
