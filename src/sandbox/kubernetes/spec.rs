//! The Pod that we ask for, and whether the cluster says it made that one.

use serde_json::{Value, json};

use crate::{
    model::{policy::Limits, run::Check},
    protocol::{CONTROL, IN_A_POD, SCRATCH, SUPERVISOR},
    sandbox::{
        isolation::{as_requested, differing, for_a_pod},
        opening::HOSTS,
        uids::labels,
    },
};

/// It has no rights and no token. It is there to carry the registry's pull secret.
const SERVICE_ACCOUNT: &str = "reprove-sandbox";
const HOSTS_ANNOTATION: &str = "reprove.hosts";
/// The cluster's own default is five minutes.
const LOST_NODE_SECONDS: u32 = 10;

/// All that decides how a Pod is created.
pub struct Spec<'a> {
    pub name: String,
    /// With a digest, never a tag.
    pub image: &'a str,
    pub runtime_class: Option<&'a str>,
    pub limits: Limits,
    pub cpu_request_millis: u32,
    pub deadline_seconds: u64,
    pub uid: u32,
    pub instance: &'a str,
    /// Used only if no other has room.
    pub failed_nodes: Vec<String>,
}

impl Spec<'_> {
    pub fn network_mode(&self) -> String {
        self.runtime_class.map_or("the cluster's default".into(), |class| format!("RuntimeClass {class}"))
    }

    pub fn request(&self) -> Value {
        let (mut spec, limits) = (self.compared(), &self.limits);
        let (memory, millis) = (format!("{}Mi", limits.memory_mib), (limits.cpus * 1000.0) as u32);
        // All of the memory is set aside, so that a full node does not end a run that is within its limit.
        spec["containers"][0]["resources"] = json!({
            "limits": {"memory": memory, "cpu": format!("{millis}m")},
            "requests": {"memory": memory, "cpu": format!("{}m", millis.min(self.cpu_request_millis))},
        });
        for (number, point) in folders() {
            let mib = if point == CONTROL { 1 } else { limits.disk_mib };
            spec["volumes"][number]["emptyDir"]["sizeLimit"] = format!("{mib}Mi").into();
        }
        let tolerate = |taint| {
            let key = format!("node.kubernetes.io/{taint}");
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": LOST_NODE_SECONDS})
        };
        spec["tolerations"] = json!(["not-ready", "unreachable"].map(tolerate));
        let others = |node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
        if !self.failed_nodes.is_empty() {
            let preference = json!({"matchFields": self.failed_nodes.iter().map(others).collect::<Vec<_>>()});
            spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
                json!([{"weight": 100, "preference": preference}]);
        }
        let labels = labels(self.instance, &self.uid.to_string());
        json!({"metadata": {"name": self.name, "labels": labels, "annotations": {HOSTS_ANNOTATION: HOSTS}}, "spec": spec})
    }

    /// Without quantities, which the cluster rewrites in its own units and the probe measures.
    fn compared(&self) -> Value {
        let name = |number| format!("folder-{number}");
        let mut volumes: Vec<_> =
            folders().map(|(number, _)| json!({"name": name(number), "emptyDir": {"medium": "Memory"}})).collect();
        let mut mounts: Vec<_> =
            folders().map(|(number, point)| json!({"name": name(number), "mountPath": point})).collect();
        // The kubelet's own file would give the host name an address that no interface has.
        let hosts =
            json!({"path": "hosts", "fieldRef": {"fieldPath": format!("metadata.annotations['{HOSTS_ANNOTATION}']")}});
        volumes.push(json!({"name": "hosts", "downwardAPI": {"items": [hosts]}}));
        mounts.push(json!({"name": "hosts", "mountPath": "/etc/hosts", "subPath": "hosts", "readOnly": true}));
        let container = json!({
            "name": "sandbox",
            "image": self.image,
            "command": [SUPERVISOR],
            "args": [IN_A_POD, self.limits.pids.to_string(), self.limits.files.to_string(), self.limits.open_files().to_string()],
            "workingDir": "/",
            // When the daemon goes, the input closes and the supervisor exits.
            "stdin": true,
            "stdinOnce": true,
            "volumeMounts": mounts,
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "privileged": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            // Stated so that they are compared. Each of these would start a process that the supervisor has not confined.
            "lifecycle": null,
            "livenessProbe": null,
            "readinessProbe": null,
            "startupProbe": null,
        });
        json!({
            "containers": [container],
            "initContainers": [],
            "volumes": volumes,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "activeDeadlineSeconds": self.deadline_seconds,
            "runtimeClassName": self.runtime_class,
            "serviceAccountName": SERVICE_ACCOUNT,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostname": "localhost",
            // Keeps the cluster's name servers and search domains out of resolv.conf.
            "dnsPolicy": "None",
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
            "hostIPC": false,
            "hostNetwork": false,
            "hostPID": false,
            "shareProcessNamespace": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": self.uid,
                "runAsGroup": self.uid,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        })
    }

    pub fn compare(&self, made: &Value) -> Check {
        let required = "the Pod equal to the request".into();
        for_a_pod(Check { required, ..as_requested(differing(&self.compared(), &made["spec"])) })
    }
}

fn folders() -> impl Iterator<Item = (usize, &'static str)> {
    SCRATCH.into_iter().chain([CONTROL]).enumerate()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::policy::Policy;

    #[test]
    fn a_changed_pod_is_noticed() {
        let spec = Spec {
            name: "a".into(),
            image: "registry.example/a@sha256:1",
            runtime_class: Some("none"),
            limits: Policy::built_in("default").rules.limits,
            cpu_request_millis: 100,
            deadline_seconds: 60,
            uid: 5000,
            instance: "i",
            failed_nodes: vec!["node".into()],
        };
        assert!(spec.compare(&spec.request()).held);
        for (field, value) in [
            ("/spec/initContainers", json!([{"name": "mesh"}])),
            ("/spec/containers/0/image", json!("registry.example/a:latest")),
            ("/spec/containers/0/lifecycle", json!({"postStart": {}})),
            ("/spec/volumes/0", json!({"name": "folder-0", "hostPath": {"path": "/dev/shm"}})),
            ("/spec/runtimeClassName", Value::Null),
            ("/spec/hostIPC", json!(true)),
        ] {
            let mut made = spec.request();
            *made.pointer_mut(field).unwrap() = value;
            assert!(!spec.compare(&made).held, "{field}");
        }
    }
}
