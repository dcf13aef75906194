//! The waits between attempts to reconnect.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    /// Each is about twice the last. Chance keeps many peers from coming back at one moment.
    pub fn next(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(SHORTEST, LONGEST);
        self.0.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// A connection that ends at once is no reason to try again any sooner.
    pub fn note_connection(&mut self, lasted: Duration) {
        if lasted > self.0 {
            self.0 = Duration::ZERO;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_a_limit_until_a_connection_lasts() {
        let mut backoff = Backoff::default();
        for most in [250, 500, 1000, 2000, 4000, 8000, 15_000, 15_000] {
            assert!((most / 2..=most).contains(&backoff.next().as_millis()));
            backoff.note_connection(Duration::from_millis(1));
        }
        backoff.note_connection(LONGEST * 2);
        assert!(backoff.next() <= SHORTEST);
    }
}
