//! Failed attempts by address, in bounded memory.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

pub(super) const WINDOW: Duration = Duration::from_secs(60);
const MAX_FAILURES: u32 = 10;
const MAX_ADDRESSES: usize = 1024;

struct Tally {
    since: Instant,
    failures: u32,
}

/// Once it is full, new addresses share the tally at `None`. To forget one would give it new attempts.
#[derive(Default)]
pub(super) struct Attempts(HashMap<Option<IpAddr>, Tally>);

/// One machine commonly has a whole /64.
pub(super) fn owner(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Attempts {
    pub fn is_blocked(&mut self, address: IpAddr, now: Instant) -> bool {
        let key = self.key(address, now);
        self.0.get(&key).is_some_and(|tally| tally.failures >= MAX_FAILURES)
    }

    pub fn fail(&mut self, address: IpAddr, now: Instant) {
        let key = self.key(address, now);
        let tally = self.0.entry(key).or_insert(Tally { since: now, failures: 0 });
        tally.failures = tally.failures.saturating_add(1);
    }

    fn key(&mut self, address: IpAddr, now: Instant) -> Option<IpAddr> {
        self.0.retain(|_, tally| now < tally.since + WINDOW);
        Some(owner(address))
            .filter(|owner| self.0.len() < MAX_ADDRESSES || self.0.contains_key(&Some(*owner)))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_network_is_blocked_for_a_minute() {
        let (mut attempts, now) = (Attempts::default(), Instant::now());
        let address = |text: &str| text.parse().unwrap();
        for host in 0..MAX_FAILURES {
            assert!(!attempts.is_blocked(address("2001:db8::1"), now));
            attempts.fail(address(&format!("2001:db8::{host}")), now);
        }
        assert!(attempts.is_blocked(address("2001:db8::ffff"), now));
        assert!(!attempts.is_blocked(address("2001:db8:0:1::1"), now));
        assert!(!attempts.is_blocked(address("2001:db8::1"), now + WINDOW));
    }

    #[test]
    fn many_addresses_gain_no_memory_and_no_attempts() {
        let (mut attempts, now) = (Attempts::default(), Instant::now());
        (0..1100).for_each(|bits| attempts.fail(Ipv4Addr::from_bits(bits).into(), now));
        assert_eq!(attempts.0.len(), MAX_ADDRESSES + 1);
        assert!(attempts.is_blocked(Ipv4Addr::from_bits(5000).into(), now));
    }
}
