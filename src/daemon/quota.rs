//! Counts what each caller has in hand, against `per_caller`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use crate::{config::PerCaller, model::Error};

const MINUTE: Duration = Duration::from_secs(60);
const LOGGED_REFUSALS_PER_MINUTE: u32 = 20;

/// What each caller has in hand.
#[derive(Clone, Default)]
pub struct Quotas(Arc<Mutex<HashMap<u32, Usage>>>);

#[derive(Default)]
struct Usage {
    connections: u32,
    places: u32,
    upload_bytes: u64,
    requests: Pace,
    logged_refusals: Pace,
}

/// Each event moves this time on by its share of a minute. It may be at most a minute ahead.
#[derive(Default)]
struct Pace(Option<Instant>);

/// Counts as one of its caller's connections until it is dropped.
pub struct Connection {
    quotas: Quotas,
    uid: u32,
    /// This one included.
    pub count: u32,
}

/// Counts as one of its caller's unfinished requests until it is dropped.
pub struct Place {
    quotas: Quotas,
    uid: u32,
    bytes: u64,
}

/// `what` says what the caller has too much of.
pub fn over_limit(key: &str, what: &str, seconds: u32) -> Error {
    let reason = format!("{what}, which is the limit `per_caller.{key}`. Try again in {seconds} s.");
    Error::over_limit(reason).retry_after(Some(seconds))
}

pub fn within_storage(bytes: u64, limits: &PerCaller) -> Result<(), Error> {
    if bytes <= u64::from(limits.stored_mib.get()) << 20 {
        return Ok(());
    }
    let mut refusal =
        over_limit("stored_mib", &format!("Your uploads and results would pass {} MiB", limits.stored_mib), 60);
    refusal.reason += " `reprove gc --older-than 0` removes your results.";
    Err(refusal)
}

impl Pace {
    /// An error is how long to wait.
    fn admit(&mut self, per_minute: u32, now: Instant) -> Result<(), Duration> {
        let paid_until = self.0.map_or(now, |time| time.max(now)) + MINUTE / per_minute;
        let early = paid_until.duration_since(now).saturating_sub(MINUTE);
        early.is_zero().then(|| self.0 = Some(paid_until)).ok_or(early)
    }
}

impl Quotas {
    fn with<T>(&self, uid: u32, change: impl FnOnce(&mut Usage) -> T) -> T {
        change(self.0.lock().expect("no panic under this lock").entry(uid).or_default())
    }

    pub fn connect(&self, uid: u32) -> Connection {
        let count = self.with(uid, |usage| {
            usage.connections += 1;
            usage.connections
        });
        Connection { quotas: self.clone(), uid, count }
    }

    pub fn request(&self, uid: u32, limits: &PerCaller, now: Instant) -> Result<(), Error> {
        let rate = limits.requests_per_minute.get();
        self.with(uid, |usage| usage.requests.admit(rate, now)).map_err(|wait| {
            let what = format!("You are making {rate} requests a minute");
            over_limit("requests_per_minute", &what, wait.as_secs_f64().ceil() as u32)
        })
    }

    /// Anyone who can connect can be refused, and must not fill the disk that way.
    pub fn may_log_refusal(&self, uid: u32) -> bool {
        self.with(uid, |usage| usage.logged_refusals.admit(LOGGED_REFUSALS_PER_MINUTE, Instant::now())).is_ok()
    }

    pub fn place(&self, uid: u32, most: u32) -> Result<Place, Error> {
        self.with(uid, |usage| {
            if usage.places >= most {
                return Err(over_limit("queued", &format!("You have {most} unfinished requests"), 5));
            }
            usage.places += 1;
            Ok(Place { quotas: self.clone(), uid, bytes: 0 })
        })
    }

    /// Without this, the table would grow with every uid that ever called.
    pub fn forget_the_idle(&self) {
        let is_busy = |usage: &Usage| {
            usage.connections + usage.places > 0 || usage.requests.0.max(usage.logged_refusals.0) > Some(Instant::now())
        };
        self.0.lock().expect("no panic under this lock").retain(|_, usage| is_busy(usage));
    }
}

impl Place {
    /// Returns what all of the caller's uploads now take.
    pub fn grow(&mut self, bytes: u64) -> u64 {
        self.bytes += bytes;
        self.quotas.with(self.uid, |usage| {
            usage.upload_bytes += bytes;
            usage.upload_bytes
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.quotas.with(self.uid, |usage| {
            usage.places -= 1;
            usage.upload_bytes -= self.bytes;
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.quotas.with(self.uid, |usage| usage.connections -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_exact_for_each_caller_and_the_stated_wait_is_enough() {
        let (quotas, start) = (Quotas::default(), Instant::now());
        let limits = PerCaller { requests_per_minute: 7.try_into().unwrap(), ..PerCaller::default() };
        (0..7).for_each(|_| quotas.request(1, &limits, start).unwrap());
        let wait = quotas.request(1, &limits, start).unwrap_err().retry_after_seconds.unwrap();
        quotas.request(2, &limits, start).unwrap();
        let after = |seconds: u32| quotas.request(1, &limits, start + Duration::from_secs(seconds.into())).is_ok();
        assert_eq!([after(wait - 1), after(wait), after(wait)], [false, true, false]);
    }
}
