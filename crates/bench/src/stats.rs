//! Intervals and paired comparisons.
//!
//! The prompt is the unit: repeats of one prompt are not independent, so callers average them first.
//! Every value is a share from 0 to 1, and every result is in percent.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;
/// With fewer prompts that differ, even a clean sweep happens by chance more than one time in twenty.
const FEWEST_DIFFERENCES: usize = 6;
const ROUNDING: f64 = 1e-9;

/// A mean and its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// How many prompts it rests on.
    pub n: usize,
}

impl Interval {
    fn in_percent(mean: f64, (low, high): (f64, f64), floor: f64, n: usize) -> Self {
        Self {
            mean: 100.0 * mean,
            low: 100.0 * low.clamp(floor, mean),
            high: 100.0 * high.clamp(mean, 1.0),
            n,
        }
    }
}

/// Student's t. Where that fails, on values that are all pass or fail or all the same, Wilson's.
pub fn interval(shares: &[f64]) -> Option<Interval> {
    let mean = mean(shares)?.clamp(0.0, 1.0);
    let is_pass_or_fail = shares.iter().all(|share| *share == 0.0 || *share == 1.0);
    let bounds = student(shares, mean).filter(|_| !is_pass_or_fail);
    Some(Interval::in_percent(mean, bounds.unwrap_or_else(|| wilson(mean, shares.len())), 0.0, shares.len()))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Paired {
    pub difference: Interval,
    pub wins: usize,
    pub losses: usize,
    pub is_tie: bool,
}

/// From each prompt's first share minus its second.
pub fn paired(differences: &[f64]) -> Option<Paired> {
    let (mean, n) = (mean(differences)?.clamp(-1.0, 1.0), differences.len());
    let bounds = student(differences, mean).unwrap_or_else(|| {
        // Every prompt seen differs alike. Those that may not could differ by anything.
        let (alike, _) = wilson(1.0, n);
        (alike * mean - (1.0 - alike), alike * mean + (1.0 - alike))
    });
    let difference = Interval::in_percent(mean, bounds, -1.0, n);
    let wins = differences.iter().filter(|difference| **difference > ROUNDING).count();
    let losses = differences.iter().filter(|difference| **difference < -ROUNDING).count();
    let is_tie = (difference.low..=difference.high).contains(&0.0) || wins + losses < FEWEST_DIFFERENCES;
    Some(Paired { difference, wins, losses, is_tie })
}

pub(crate) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}

/// `None` if the values have no spread to go by.
fn student(values: &[f64], mean: f64) -> Option<(f64, f64)> {
    let n = values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let t = critical_value(values.len()).filter(|_| squares > ROUNDING)?;
    let margin = t * (squares / (n - 1.0) / n).sqrt();
    Some((mean - margin, mean + margin))
}

/// Finding one takes a search, and a leaderboard needs the same few thousands of times.
fn critical_value(n: usize) -> Option<f64> {
    thread_local!(static KNOWN: RefCell<HashMap<usize, Option<f64>>> = RefCell::default());
    let find = || Some(StudentsT::new(0.0, 1.0, n as f64 - 1.0).ok()?.inverse_cdf(0.975));
    KNOWN.with_borrow_mut(|known| *known.entry(n).or_insert_with(find))
}

fn wilson(share: f64, n: usize) -> (f64, f64) {
    let n = n as f64;
    let centre = share + Z * Z / (2.0 * n);
    let margin = Z * (share * (1.0 - share) / n + Z * Z / (4.0 * n * n)).sqrt();
    ((centre - margin) / (1.0 + Z * Z / n), (centre + margin) / (1.0 + Z * Z / n))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const TRIALS: usize = 2000;

    /// A prompt's chance of each point lies anywhere within `spread` of `skill`, so its repeats go together.
    fn chance(random: &mut Rng, skill: f64, spread: f64) -> f64 {
        skill + spread * (2.0 * random.f64() - 1.0)
    }

    fn share(random: &mut Rng, chance: f64, draws: usize) -> f64 {
        (0..draws).filter(|_| random.f64() < chance).count() as f64 / draws as f64
    }

    #[test]
    fn intervals_cover_the_truth_about_95_times_in_100() {
        let mut random = Rng::with_seed(1);
        for (skill, spread) in [(0.5, 0.5), (0.7, 0.3), (0.15, 0.15), (0.9, 0.1)] {
            for (prompts, points, repeats) in [(24, 1, 1), (24, 3, 1), (24, 1, 5), (24, 3, 5), (100, 3, 3)] {
                let covered = (0..TRIALS).filter(|_| {
                    let mut prompt = || {
                        let chance = chance(&mut random, skill, spread);
                        share(&mut random, chance, points * repeats)
                    };
                    let found = interval(&Vec::from_iter((0..prompts).map(|_| prompt()))).unwrap();
                    (found.low..=found.high).contains(&(100.0 * skill))
                });
                let coverage = covered.count() as f64 / TRIALS as f64;
                println!("{skill} {prompts} {points} {repeats}: {coverage}");
                assert!(
                    (0.92..=0.98).contains(&coverage),
                    "{skill} {prompts} {points} {repeats}: {coverage}"
                );
            }
        }
    }

    #[test]
    fn equal_models_tie_and_unequal_ones_do_not() {
        let mut random = Rng::with_seed(2);
        let mut ties = |gap: f64| {
            let tied = (0..TRIALS).filter(|_| {
                let mut difference = || {
                    let chance = chance(&mut random, 0.4, 0.3);
                    share(&mut random, chance + gap, 3) - share(&mut random, chance, 3)
                };
                paired(&Vec::from_iter((0..30).map(|_| difference()))).unwrap().is_tie
            });
            tied.count() as f64 / TRIALS as f64
        };
        assert!((0.935..=0.965).contains(&ties(0.0)));
        assert!(ties(0.3) < 0.05);
    }

    #[test]
    fn no_spread_is_not_certainty() {
        let perfect = interval(&[1.0; 8]).unwrap();
        assert_eq!((perfect.low.round(), perfect.high.round()), (68.0, 100.0));
        assert!(interval(&[2.0 / 3.0; 8]).unwrap().low < 40.0);
        assert_eq!([1, 5, 6].map(|n| paired(&vec![1.0; n]).unwrap().is_tie), [true, true, false]);
        assert_eq!((interval(&[]), paired(&[])), (None, None));
    }
}
