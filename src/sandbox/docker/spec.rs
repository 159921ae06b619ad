//! The container that we ask for, and whether the engine says it made that one.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigCgroupnsModeEnum, HostConfigLogConfig, Mount, MountType,
    ResourcesUlimits,
};
use serde_json::Value;

use super::seccomp;
use crate::{
    model::{policy::Limits, run::Check},
    protocol::{CONTROL, HOME, SCRATCH, SUPERVISOR, WORKSPACE},
    sandbox::{
        isolation::{SUPERVISOR_CAPABILITIES, as_requested, differing},
        uids::labels,
    },
    text::abbreviated_list,
};

const CPU_PERIOD_MICROSECONDS: i64 = 100_000;
/// Warnings that take no protection away. A dropped swap limit is judged from inside, by its effect.
const HARMLESS_WARNINGS: [&str; 2] = ["IPv4 forwarding is disabled", "Memory limited without swap"];

/// All that decides how a container is created.
pub struct Spec {
    /// An image ID, never a tag.
    pub image: String,
    /// The engine's default, if none.
    pub runtime: Option<String>,
    pub limits: Limits,
    pub uid: u32,
    pub instance: String,
    /// `NetworkDisabled` halves the start time but blanks `/etc/hosts`, so it needs a file of ours.
    pub hosts_file: Option<String>,
    /// The container's own limit. With none, it gets the engine's.
    pub open_files: Option<u64>,
}

impl Spec {
    pub fn network_mode(&self) -> &'static str {
        if self.hosts_file.is_some() { "none+disabled" } else { "none" }
    }

    pub(super) fn request(&self) -> ContainerCreateBody {
        ContainerCreateBody {
            image: Some(self.image.clone()),
            // Each of these would otherwise be inherited from the image.
            entrypoint: Some(vec![SUPERVISOR.into()]),
            cmd: Some(vec!["supervise".into(), self.limits.open_files().to_string()]),
            user: Some("0:0".into()),
            working_dir: Some("/".into()),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            labels: Some(labels(&self.instance, &self.uid.to_string())),
            hostname: Some("localhost".into()),
            network_disabled: Some(self.hosts_file.is_some()),
            // When the daemon goes, the input closes, the supervisor exits and the container removes itself.
            open_stdin: Some(true),
            stdin_once: Some(true),
            tty: Some(false),
            host_config: Some(self.host_config()),
            ..Default::default()
        }
    }

    fn host_config(&self) -> HostConfig {
        let memory = (self.limits.memory_mib << 20).cast_signed();
        let hosts = self.hosts_file.iter().map(|path| Mount {
            typ: Some(MountType::BIND),
            source: Some(path.clone()),
            target: Some("/etc/hosts".into()),
            read_only: Some(true),
            ..Default::default()
        });
        let open_files = self.open_files.map(|most| ResourcesUlimits {
            name: Some("nofile".into()),
            soft: Some(most.cast_signed()),
            hard: Some(most.cast_signed()),
        });
        HostConfig {
            auto_remove: Some(true),
            runtime: self.runtime.clone(),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            network_mode: Some("none".into()),
            // Keeps the host's name servers and search domains out of resolv.conf.
            dns: Some(vec!["127.0.0.1".into()]),
            dns_search: Some(vec![".".into()]),
            readonly_rootfs: Some(true),
            tmpfs: Some(self.tmpfs()),
            mounts: Some(hosts.collect()),
            cap_drop: Some(vec!["ALL".into()]),
            cap_add: Some(SUPERVISOR_CAPABILITIES.map(|capability| capability.to_string()).into()),
            security_opt: Some(vec!["no-new-privileges".into(), format!("seccomp={}", seccomp::profile())]),
            ipc_mode: Some("private".into()),
            cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
            memory: Some(memory),
            memory_swap: Some(memory),
            pids_limit: Some(self.limits.pids.cast_signed()),
            ulimits: open_files.map(|limit| vec![limit]),
            // Unlike NanoCpus, a quota may exceed the host's cores.
            cpu_period: Some(CPU_PERIOD_MICROSECONDS),
            cpu_quota: Some((self.limits.cpus * CPU_PERIOD_MICROSECONDS as f64) as i64),
            // Stated so that they are compared.
            init: Some(false),
            privileged: Some(false),
            pid_mode: Some(String::new()),
            uts_mode: Some(String::new()),
            binds: Some(Vec::new()),
            devices: Some(Vec::new()),
            volumes_from: Some(Vec::new()),
            ..Default::default()
        }
    }

    fn tmpfs(&self) -> HashMap<String, String> {
        let Self { limits, uid, .. } = self;
        let scratch = SCRATCH.map(|point| {
            let owner = if [WORKSPACE, HOME].contains(&point) {
                format!("uid={uid},gid={uid},mode=755")
            } else {
                "mode=1777".into()
            };
            (point.into(), format!("rw,exec,nosuid,nodev,size={}m,nr_inodes={},{owner}", limits.disk_mib, limits.files))
        });
        scratch.into_iter().chain([(CONTROL.into(), "rw,noexec,nosuid,nodev,size=1m,mode=755".into())]).collect()
    }

    pub fn compare(&self, warnings: &[String], inspected: &Value) -> [Check; 2] {
        let harmful: Vec<_> =
            warnings.iter().filter(|warning| !HARMLESS_WARNINGS.iter().any(|known| warning.contains(known))).collect();

        let Ok(Value::Object(mut config)) = serde_json::to_value(self.request()) else {
            unreachable!("the request is a struct")
        };
        let mut host_config = config.remove("HostConfig").unwrap_or_default();
        // Inspect lists the engine's default limits among ours, and the one that we ask for is measured.
        if let Some(fields) = host_config.as_object_mut() {
            fields.remove("Ulimits");
        }
        let mut differences = differing(&config.into(), &inspected["Config"]);
        differences.extend(differing(&host_config, &inspected["HostConfig"]));
        differences
            .retain(|field| field != "MemorySwap" || !warnings.iter().any(|warning| warning.contains("without swap")));
        if inspected["Image"] != *self.image {
            differences.push("Image".into());
        }

        let seen_warnings = if harmful.is_empty() { Ok("none".into()) } else { Err(abbreviated_list(harmful)) };
        [
            Check::new(
                "engine_warnings",
                "none that drops a protection",
                seen_warnings,
                "Fix what the engine warns of.",
            ),
            as_requested(differences),
        ]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::policy::Policy;

    fn held(warning: &str, edit: impl Fn(&mut Value)) -> [bool; 2] {
        let limits = Policy::built_in("default").rules.limits;
        let spec = Spec {
            image: "sha256:1".into(),
            runtime: None,
            limits,
            uid: 5000,
            instance: "i".into(),
            hosts_file: None,
            open_files: None,
        };
        let request = serde_json::to_value(spec.request()).unwrap();
        let mut inspected = json!({"Image": "sha256:1", "HostConfig": request["HostConfig"], "Config": request});
        edit(&mut inspected);
        spec.compare(&[warning.into()], &inspected).map(|check| check.held)
    }

    #[test]
    fn only_harmless_warnings_pass() {
        let swap = "Your kernel does not support swap limit capabilities. Memory limited without swap.";
        assert_eq!(held(swap, |inspected| inspected["HostConfig"]["MemorySwap"] = json!(-1)), [true, true]);
        assert_eq!(held("Your kernel does not support PIDs limit capabilities.", |_| {}), [false, true]);
    }

    #[test]
    fn a_changed_container_is_noticed() {
        let harmless = HARMLESS_WARNINGS[0];
        assert_eq!(held(harmless, |inspected| inspected["HostConfig"]["Binds"] = Value::Null), [true, true]);
        for (field, value) in [
            ("/HostConfig/Binds", json!(["/:/host"])),
            ("/HostConfig/Privileged", json!(true)),
            ("/HostConfig/ReadonlyRootfs", Value::Null),
            ("/HostConfig/MemorySwap", json!(-1)),
            ("/Config/Entrypoint", json!(["true"])),
            ("/Image", json!("sha256:2")),
        ] {
            assert_eq!(
                held(harmless, |inspected| *inspected.pointer_mut(field).unwrap() = value.clone()),
                [true, false],
                "{field}"
            );
        }
    }
}
