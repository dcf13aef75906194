//! The statistics, against made-up contenders whose true solve rates are known.

use fastrand::Rng;

use super::tally::{Mean, Tally};
use super::{Criterion, Pick, Report, Standing, Verdict};
use crate::{Outcome, TrialResult, TrialSpec};

const RUNS: usize = 1000;

/// Contenders whose price falls with their place in `skills`.
struct World {
    random: Rng,
    skills: Vec<f64>,
    repeats: usize,
    field: Vec<Standing>,
}

impl World {
    fn new(seed: u64, skills: &[f64], repeats: usize) -> Self {
        let pass = TrialResult { outcome: Outcome::Pass, ..TrialResult::error(&TrialSpec::default(), "") };
        let blank = Report::of(&[pass]).contenders.remove(0);
        let named =
            |place: usize| Standing { key: place.to_string(), label: place.to_string(), ..blank.clone() };
        let field = (0..skills.len()).map(named).collect();
        Self { random: Rng::with_seed(seed), skills: skills.to_vec(), repeats, field }
    }

    fn restart(&mut self, tasks: usize) {
        self.field.iter_mut().for_each(|standing| standing.tally = Tally::default());
        self.add(tasks);
    }

    /// Half the time a task is as hard for one contender as for the others, and four attempts in five
    /// go as the task does. Either way a contender's chance is its skill.
    fn add(&mut self, tasks: usize) {
        for _ in 0..tasks {
            let common = self.random.f64();
            for (place, (standing, skill)) in self.field.iter_mut().zip(&self.skills).enumerate() {
                let own = if self.random.bool() { common } else { self.random.f64() };
                let mut hardness = || if self.random.f64() < 0.8 { own } else { self.random.f64() };
                let passes = (0..self.repeats).filter(|_| hardness() < *skill).count();
                let solved = passes as f64 / self.repeats as f64;
                let mean = Mean { solved, seconds: 1.0, usd: Some(0.01_f64.powi(place as i32)) };
                standing.tally.0.insert(standing.tally.0.len().to_string(), mean);
                standing.passes = standing.tally.solved().ceil() as usize;
            }
        }
    }

    fn pick(&self) -> Pick {
        Report { contenders: self.field.clone(), ..Report::default() }.pick(Criterion::default())
    }

    /// In points, behind the true best.
    fn regret(&self, pick: &Pick) -> Option<f64> {
        let own = self.skills[pick.chosen.as_ref()?.label.parse::<usize>().unwrap()];
        Some(100.0 * (self.skills.iter().copied().fold(0.0, f64::max) - own))
    }

    fn share(&mut self, runs: usize, tasks: usize, holds: impl Fn(&mut Self) -> bool) -> f64 {
        let held = (0..runs).filter(|_| {
            self.restart(tasks);
            holds(self)
        });
        let share = held.count() as f64 / runs as f64;
        println!("{:?}, {tasks} tasks, {} repeats: {share}", self.skills, self.repeats);
        share
    }
}

#[test]
fn the_interval_covers_the_true_solve_rate_however_many_repeats() {
    for skill in [0.1, 0.5, 0.85] {
        for (tasks, repeats) in [(8, 1), (8, 5), (12, 3), (30, 1), (30, 5)] {
            let covered = World::new(1, &[skill], repeats).share(RUNS, tasks, |world| {
                let rate = world.field[0].tally.solve_rate().unwrap();
                (rate.low..=rate.high).contains(&(100.0 * skill))
            });
            assert!(covered >= 0.92, "{skill} {tasks} {repeats}: {covered}");
        }
    }
}

#[test]
fn the_pick_is_no_further_behind_than_it_says() {
    for skills in [&[0.6, 0.45][..], &[0.95, 0.75], &[0.7, 0.6, 0.5, 0.4], &[0.3, 0.1]] {
        for (tasks, repeats) in [(6, 1), (12, 3), (30, 1)] {
            let held = World::new(2, skills, repeats).share(RUNS / 2, tasks, |world| {
                let pick = world.pick();
                world.regret(&pick).is_none_or(|regret| regret <= pick.doubt.unwrap().could_trail_by)
            });
            assert!(held >= 0.95, "{skills:?} {tasks} {repeats}: {held}");
        }
    }
}

#[test]
fn an_equal_and_cheaper_contender_is_picked_and_a_far_worse_one_is_not() {
    let takes_cheap = |skills: &[f64]| {
        let last = (skills.len() - 1).to_string();
        let is_cheap = |world: &mut World| world.pick().chosen.is_some_and(|it| it.label == last);
        World::new(3, skills, 3).share(RUNS / 2, 30, is_cheap)
    };
    assert!(takes_cheap(&[0.6, 0.6]) >= 0.95);
    assert!(takes_cheap(&[0.6; 5]) >= 0.88);
    assert!(takes_cheap(&[0.6, 0.5]) >= 0.5, "the manual warns of this");
    assert!(takes_cheap(&[0.8, 0.35]) <= 0.05);
}

#[test]
fn the_tasks_that_it_asks_for_settle_it_about_half_the_time() {
    for skills in [[0.6, 0.6], [0.7, 0.5]] {
        let settled = World::new(4, &skills, 1).share(RUNS / 5, 20, |world| {
            let first = world.pick();
            world.add(first.doubt.unwrap().more_tasks);
            let second = world.pick();
            second.verdict == Verdict::Settled || world.field[1].is_worse_than(&world.field[0])
        });
        assert!((0.35..=0.85).contains(&settled), "{skills:?}: {settled}");
    }
}

/// Each look is another chance to be wrong, and this is the worst case: just past the margin.
#[test]
fn adding_tasks_until_it_is_settled_seldom_settles_on_one_past_the_margin() {
    let wrong = World::new(5, &[0.6, 0.49], 1).share(RUNS / 5, 20, |world| {
        loop {
            let pick = world.pick();
            match pick.doubt.unwrap().more_tasks {
                0 => return world.regret(&pick).unwrap() > pick.criterion.margin,
                more => world.add(more.max(10)),
            }
        }
    });
    assert!(wrong <= 0.1, "{wrong}");
}
