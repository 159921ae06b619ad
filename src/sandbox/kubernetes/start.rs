//! Gets a Pod running and answering, through as many tries as `start_seconds` has room for.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, TryStreamExt};
use kube::api::{PostParams, WatchEvent, WatchParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Cluster, Pod, cluster::ClusterError, pod::is_taken_away, spec::Spec};
use crate::{
    model::{
        Error,
        run::{Isolation, Placement},
    },
    sandbox::{
        host::Container,
        opening::{Recipe, Started, Waiting},
        session::Session,
        unless_cancelled,
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A node that has gone counts as ready for most of a minute, and is given Pods meanwhile.
const ACKNOWLEDGED_WITHIN: Duration = Duration::from_secs(15);
/// An API server that has just started refuses what it has yet to read the rules for.
const REFUSALS_ARE_FINAL_AFTER: Duration = Duration::from_secs(10);
/// How many budgets a run may wait for room that our own runs take up.
const BUDGETS_BEHIND_OUR_OWN: u32 = 12;
const NODE_AVOIDED_FOR: Duration = Duration::from_secs(120);
/// A Pod's deadline leaves room for a plan, and in the pool for a run with a longer time-out than the last had.
const TIMEOUTS_IN_A_LIFE: u64 = 10;
const SHORTEST_LIFE_SECONDS: u64 = 3600;

/// Why one try came to nothing.
#[derive(Debug, Clone, PartialEq)]
enum Setback {
    /// The quota is used up, or no node has room.
    NoRoom(String),
    OnNode {
        node: String,
        problem: String,
    },
    Passing(String),
    Refused(String),
    Final(Error),
}

/// How far a Pod has come.
#[derive(Debug, PartialEq)]
enum Progress {
    Unscheduled,
    Unacknowledged(String),
    Starting(String),
    Running(String),
}

type Answered = (Session, Isolation);

impl Cluster {
    pub(in crate::sandbox) async fn start(
        self: &Arc<Self>,
        recipe: &Recipe,
        uid: u32,
        instance: &str,
        waiting: Waiting<'_>,
    ) -> Result<Started, Error> {
        let (api, budget) = (self.pods().await?, Duration::from_secs(self.settings.start_seconds.get().into()));
        let (mut deadline, latest) = (Instant::now() + budget, Instant::now() + BUDGETS_BEHIND_OUR_OWN * budget);
        let (mut pause, mut refused_since) = (FIRST_PAUSE, None);
        let mut setback = Setback::Passing("Its API server is slow.".into());
        loop {
            let mut pod = Pod::named(self, &api, uid);
            let spec = self.spec(pod.name.clone(), recipe, uid, instance);
            let attempt = timeout_at(deadline, self.attempt(&mut pod, &spec, deadline, waiting, &mut setback));
            match unless_cancelled(waiting.cancel, async { Ok(attempt.await) }).await {
                Ok(Ok(Ok((session, on_record)))) => {
                    return Ok(Started { container: Container::Pod(pod), session, on_record });
                }
                Ok(Ok(Err(newer))) => setback = newer,
                Ok(Err(_)) => {}
                Err(stopped) => setback = Setback::Final(stopped),
            }
            pod.remove().await;
            refused_since = matches!(setback, Setback::Refused(_)).then(|| refused_since.unwrap_or_else(Instant::now));
            let problem = match setback.clone() {
                Setback::Final(error) => return Err(error),
                Setback::Refused(problem)
                    if refused_since.is_some_and(|at| at.elapsed() > REFUSALS_ARE_FINAL_AFTER) =>
                {
                    return Err(Error::no_engine(problem));
                }
                Setback::NoRoom(problem) => {
                    if Arc::strong_count(&self.attachments) > 1 {
                        deadline = latest.min(Instant::now() + budget + 2 * LONGEST_PAUSE);
                    }
                    no_room(waiting, &problem).map(|()| problem)?
                }
                Setback::OnNode { node, problem } => {
                    self.known().failed_nodes.insert(node.clone(), Instant::now().into_std());
                    format!("On the node {node}: {problem}.")
                }
                Setback::Passing(problem) | Setback::Refused(problem) => problem,
            };
            tracing::warn!(problem, "no Pod yet");
            let next = Instant::now() + pause.mul_f64(0.5 + fastrand::f64());
            if next >= deadline {
                return Err(Error::no_engine(format!(
                    "The cluster started no sandbox within `kubernetes.start_seconds`. This says nothing about the work. \
                     {problem}"
                )));
            }
            unless_cancelled(waiting.cancel, sleep_until(next).map(Ok)).await?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    fn spec<'a>(&'a self, name: String, recipe: &'a Recipe, uid: u32, instance: &'a str) -> Spec<'a> {
        let mut known = self.known();
        known.failed_nodes.retain(|_, at| at.elapsed() < NODE_AVOIDED_FOR);
        let life = SHORTEST_LIFE_SECONDS.max(TIMEOUTS_IN_A_LIFE * recipe.limits.timeout_seconds);
        Spec {
            name,
            image: &recipe.image.id,
            runtime_class: [&recipe.runtime, &self.settings.runtime_class]
                .map(String::as_str)
                .into_iter()
                .find(|class| !class.is_empty()),
            limits: recipe.limits,
            cpu_request_millis: self.settings.cpu_request_millis.get(),
            deadline_seconds: (life + u64::from(self.idle_seconds)).min(i32::MAX as u64),
            uid,
            instance,
            failed_nodes: known.failed_nodes.keys().cloned().collect(),
        }
    }

    /// `news` is kept at what there is to say if the time runs out.
    async fn attempt(
        &self,
        pod: &mut Pod,
        spec: &Spec<'_>,
        deadline: Instant,
        waiting: Waiting<'_>,
        news: &mut Setback,
    ) -> Result<Answered, Setback> {
        let request = serde_json::from_value(spec.request()).expect("the request is a Pod");
        let created = self.call("create a Pod", pod.api.create(&PostParams::default(), &request)).await?;
        let (running, node) = self.follow(pod, json!(created), deadline, waiting, news).await?;
        let engine = self.version(&pod.api).await?;
        let on_node = |problem: String| Setback::OnNode { node: node.clone(), problem };
        let channel = pod.attach().await.map_err(|error| on_node(error.to_string().trim_end_matches('.').into()))?;
        let mut session = Session::new(channel, self.patience);
        let facts =
            session.probe(spec.uid).await.map_err(|error| on_node(error.reason.trim_end_matches('.').into()))?;
        let placement = Placement::new(spec.name.clone(), node, &facts);
        let checks = vec![spec.compare(&running)];
        Ok((session, Isolation { engine, network_mode: spec.network_mode(), checks, pod: Some(placement.into()) }))
    }

    /// The Pod once it runs, and its node.
    async fn follow(
        &self,
        pod: &Pod,
        mut seen: Value,
        deadline: Instant,
        waiting: Waiting<'_>,
        news: &mut Setback,
    ) -> Result<(Value, String), Setback> {
        let only_ours = WatchParams::default().fields(&format!("metadata.name={}", pod.name));
        let since = seen["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned();
        let mut events = pin!(self.call("watch a Pod", pod.api.watch(&only_ours, &since)).await?);
        loop {
            let (left, on_node) = (deadline - Instant::now(), |node, problem| Setback::OnNode { node, problem });
            let (within, stalled) = match progress_of(&seen) {
                Ok(Progress::Running(node)) => return Ok((seen, node)),
                // It may be pulling a large image.
                Ok(Progress::Starting(node)) => {
                    let events = format!("kubectl --namespace {} get events", self.settings.namespace);
                    (self.patience.max(left / 2), on_node(node, format!("the Pod did not start. See `{events}`")))
                }
                Ok(Progress::Unacknowledged(node)) => {
                    (ACKNOWLEDGED_WITHIN, on_node(node, "the kubelet did not take the Pod".into()))
                }
                Ok(Progress::Unscheduled) => (self.patience, Setback::Passing("The scheduler did not answer.".into())),
                // It keeps its place in the scheduler's queue, and an autoscaler sees it there.
                Err(Setback::NoRoom(problem)) => {
                    no_room(waiting, &problem).map_err(Setback::Final)?;
                    (left, Setback::NoRoom(problem))
                }
                Err(setback) => return Err(setback),
            };
            // A try that has only just begun says less than the last one did.
            if matches!(stalled, Setback::NoRoom(_)) || matches!(news, Setback::Passing(_)) {
                *news = stalled.clone();
            }
            match timeout_at(Instant::now() + within, events.try_next()).await.map_err(|_| stalled)? {
                Ok(Some(WatchEvent::Added(now) | WatchEvent::Modified(now))) => seen = json!(now),
                Ok(Some(WatchEvent::Deleted(_))) => seen = Value::Null,
                Ok(Some(WatchEvent::Bookmark(_))) => {}
                _ => return Err(Setback::Passing("The cluster stopped reporting on the Pod.".into())),
            }
        }
    }
}

fn no_room(waiting: Waiting, problem: &str) -> Result<(), Error> {
    waiting.make_room.map(|make_room| make_room()).ok_or_else(|| Error::no_engine(problem))
}

fn progress_of(pod: &Value) -> Result<Progress, Setback> {
    let text = |value: &Value| value.as_str().unwrap_or_default().trim_end_matches('.').to_owned();
    let (status, node) = (&pod["status"], text(&pod["spec"]["nodeName"]));
    if is_taken_away(pod) && status["reason"].is_null() {
        return Err(Setback::Passing("The Pod was removed before it started.".into()));
    } else if node.is_empty() {
        let unschedulable =
            status["conditions"].as_array().into_iter().flatten().find(|each| each["reason"] == "Unschedulable");
        let no_room =
            |why: &Value| Err(Setback::NoRoom(format!("No node can take the Pod: {}.", text(&why["message"]))));
        return unschedulable.map_or(Ok(Progress::Unscheduled), no_room);
    }
    let state = &status["containerStatuses"][0]["state"];
    let is_stuck = |why: &&Value| why["reason"].as_str().is_some_and(|reason| reason != "ContainerCreating");
    if let Some(why) = [status, &state["terminated"], &state["waiting"]].into_iter().find(is_stuck) {
        let (reason, message) = (text(&why["reason"]), text(&why["message"]));
        let remedy =
            if reason.contains("Image") { ". Check the pull secret, or run `reprove image publish`" } else { "" };
        return Err(Setback::OnNode { node, problem: format!("{reason}, {message}{remedy}") });
    }
    Ok(match state {
        Value::Null => Progress::Unacknowledged(node),
        _ if state["running"].is_null() => Progress::Starting(node),
        _ => Progress::Running(node),
    })
}

impl From<ClusterError> for Setback {
    fn from(error: ClusterError) -> Self {
        match &error {
            ClusterError::Refused { status: 403, message, .. } if message.contains("exceeded quota") => {
                Self::NoRoom(format!("The namespace's quota is full: {message}."))
            }
            ClusterError::Refused { status: 400 | 401 | 403 | 404 | 422, .. } => Self::Refused(error.to_string()),
            _ => Self::Passing(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_runs_only_when_its_node_says_so() {
        let on_node = |status: Value| progress_of(&json!({"spec": {"nodeName": "n"}, "status": status}));
        let in_state = |state: Value| on_node(json!({"containerStatuses": [{"state": state}]}));
        assert_eq!(progress_of(&json!({"status": {}})), Ok(Progress::Unscheduled));
        assert_eq!(on_node(json!({})), Ok(Progress::Unacknowledged("n".into())));
        assert_eq!(in_state(json!({"waiting": {"reason": "ContainerCreating"}})), Ok(Progress::Starting("n".into())));
        assert_eq!(in_state(json!({"running": {}})), Ok(Progress::Running("n".into())));
        for failed in [
            on_node(json!({"reason": "Evicted"})),
            in_state(json!({"waiting": {"reason": "ErrImagePull"}})),
            in_state(json!({"terminated": {"reason": "StartError"}})),
        ] {
            assert!(matches!(failed, Err(Setback::OnNode { .. })), "{failed:?}");
        }
        assert!(matches!(progress_of(&Value::Null), Err(Setback::Passing(_))));
    }
}
