use super::*;
use crate::{Agent, Contender, ModelRef, Outcome, Seals, TaskRef, TrialResult, TrialSpec};

/// A word for each task, and in it a letter for each attempt: pass, fail, timeout or error. `-` is not run.
fn trials(name: &str, usd: Option<f64>, seconds: f64, marks: &str) -> Vec<TrialResult> {
    let agent = match name {
        "reference" => Agent::Reference,
        "nothing" => Agent::Nothing,
        "rival" => Agent::Command(Box::default()),
        _ => Agent::Prill,
    };
    let model = Some(ModelRef { id: name.into(), ..ModelRef::default() });
    let contender = Contender { name: name.into(), agent, model, ..Contender::default() };
    let mut results = Vec::new();
    for (task, word) in marks.split(' ').enumerate().filter(|(_, word)| *word != "-") {
        let task = TaskRef { name: format!("task{task:02}"), digest: task.to_string() };
        for (attempt, mark) in (1..).zip(word.chars()) {
            let outcome = match mark {
                'p' => Outcome::Pass,
                'f' => Outcome::Fail,
                't' => Outcome::Timeout,
                _ => Outcome::Error,
            };
            let blank = TrialResult::error(
                &TrialSpec { task: task.clone(), contender: contender.clone(), attempt },
                "",
            );
            let seals = Seals { files: true, network: true, processes: true };
            let finished = jiff::Timestamp::UNIX_EPOCH;
            results.push(TrialResult { outcome, seconds, cost_usd: usd, seals, finished, ..blank });
        }
    }
    results
}

fn report(contenders: &[(&str, Option<f64>, f64, &str)]) -> Report {
    let all = contenders.iter().flat_map(|(name, usd, seconds, marks)| trials(name, *usd, *seconds, marks));
    Report::of(&Vec::from_iter(all))
}

fn ranks(report: &Report) -> Vec<(&str, Option<usize>, bool)> {
    report.contenders.iter().map(|it| (it.label.as_str(), it.rank, it.is_tied)).collect()
}

fn picked(pick: &Pick) -> (Verdict, Option<&str>) {
    (pick.verdict, pick.chosen.as_ref().map(|it| it.label.as_str()))
}

const ALL: &str = "p p p p p p p p p p";
const MOST: &str = "p p p p p p p p p f";
const FEW: &str = "p p f f f f f f f f";
const NONE: &str = "f f f f f f f f f f";

#[test]
fn repeats_add_no_tasks_and_errors_are_not_fails() {
    let solved = |marks| report(&[("a", None, 1.0, marks)]).contenders[0].solved.unwrap();
    assert_eq!(solved("pppp pppp ffff ffff"), solved("p p f f"));
    assert_eq!(solved("pe ep t fe ee"), solved("p p f f"));
    assert_eq!(solved("pppppp f").mean, 50.0);
    let standing = &report(&[("a", None, 1.0, "pe ep t fe ee")]).contenders[0];
    assert_eq!((standing.scored, standing.trials, standing.errors, standing.timeouts), (4, 9, 5, 1));
    assert_eq!(standing.rank, None, "under half has a score");
}

#[test]
fn a_solve_costs_its_failures_too_and_an_unknown_price_stays_unknown() {
    let figures = |results: &[TrialResult]| {
        let it = &Report::of(results).contenders[0];
        (it.usd_per_solve, it.seconds_per_solve, it.is_price_known)
    };
    let mut results = trials("a", Some(0.5), 10.0, "p f f p e");
    assert_eq!(figures(&results), (Some(1.0), Some(20.0), true));
    results[1].cost_usd = None;
    assert_eq!(figures(&results), (None, Some(20.0), false));
    assert_eq!(figures(&trials("a", Some(0.5), 10.0, "f")), (None, None, true));
    assert_eq!([0.0, 0.00004, 0.123, 12.0].map(dollars), ["free", "$0.000040", "$0.12", "$12.00"]);
}

#[test]
fn ties_share_a_rank_and_controls_have_none() {
    let reference = "f p p p p p p p p p";
    let names = [("weak", FEW), ("reference", reference), ("near", MOST), ("top", ALL), ("nothing", NONE)];
    let report = report(&names.map(|(name, marks)| (name, None, 1.0, marks)));
    let ranked = [("top", Some(1), true), ("near", Some(1), true), ("weak", Some(3), false)];
    assert_eq!(
        ranks(&report),
        [&ranked[..], &[("reference", None, false), ("nothing", None, false)]].concat()
    );
    assert_eq!(report.warnings.len(), 1);
    assert!(report.warnings[0].starts_with("The reference solution did not pass in 1 trial"));
}

#[test]
fn a_task_that_a_control_shows_to_be_broken_scores_nobody() {
    let names = [("a", "p f p f"), ("b", "- f - -"), ("reference", "p f p e"), ("nothing", "f f p f")];
    let report = report(&names.map(|(name, marks)| (name, None, 1.0, marks)));
    let own = |name| report.contenders.iter().find(|it| it.label == name).unwrap();
    assert_eq!((own("a").tasks(), own("a").passes, own("b").tasks()), (2, 1, 0));
    assert_eq!((report.tasks.len(), report.warnings.len()), (4, 2));
}

#[test]
fn meeting_only_the_easy_tasks_gains_nothing() {
    let report = report(&[
        ("lucky", None, 1.0, "p p p p p f - - - - - -"),
        ("sound", None, 1.0, "p p p p p p f f f f f f"),
        ("apart", None, 1.0, "- - - - - - - - - - - - p p p p p p"),
    ]);
    assert_eq!(ranks(&report), [("sound", Some(1), true), ("lucky", Some(1), true), ("apart", None, false)]);
    let versus = report.contenders[1].versus_best.unwrap();
    assert_eq!((versus.difference.n, versus.wins, versus.losses), (6, 0, 1));
    assert_eq!(Vec::from_iter(report.tasks[6].cells.iter().map(Vec::len)), [1, 0, 0]);
}

#[test]
fn a_changed_task_or_contender_is_kept_apart_and_a_renamed_task_is_not() {
    let mut later = trials("a", None, 1.0, "f f");
    for trial in &mut later {
        (trial.finished, trial.spec.contender.timeout_seconds) = (jiff::Timestamp::MAX, Some(9.0));
    }
    (later[0].spec.task.digest, later[1].spec.task.name) = ("edited".into(), "renamed".into());
    let report = Report::of(&[trials("a", None, 1.0, "p p"), later].concat());
    assert_eq!(Vec::from_iter(report.tasks.iter().map(|it| &it.name)), ["renamed", "task00"]);
    assert_eq!((report.contenders[0].label.as_str(), report.contenders[1].trials), ("a", 1));
    assert!(report.contenders[1].label.starts_with("a [earlier "));
    assert_eq!(report.warnings, ["Left out, since the task has changed since then: 1 trial."]);
}

#[test]
fn the_pick_is_the_cheapest_or_quickest_of_those_that_are_not_detectably_worse() {
    let report = report(&[
        ("reference", Some(0.0), 0.0, ALL),
        ("nothing", Some(0.0), 0.0, NONE),
        ("top", Some(1.0), 10.0, ALL),
        ("near", Some(0.09), 90.0, MOST),
        ("unpriced", None, 99.0, MOST),
        ("weak", Some(0.001), 0.1, FEW),
    ]);
    let pick = report.pick(Criterion::default());
    assert_eq!(picked(&pick), (Verdict::Unsettled, Some("near")));
    assert_eq!(
        pick.headline,
        "Pick near: it is the cheapest that is not detectably worse than the best, top."
    );
    assert_eq!(pick.reasons[1], "Each solved task: $0.10, against $1.00.");
    assert_eq!(pick.warnings, ["No price is known for unpriced, which may be cheaper; set its `price`."]);
    let quickest = report.pick(Criterion { aim: Aim::Quickest, margin: 30.0, prill_only: false });
    assert_eq!(picked(&quickest), (Verdict::Settled, Some("top")));
}

#[test]
fn equal_or_unknown_prices_leave_the_best() {
    for usd in [Some(0.0), None] {
        let pick = report(&[("a", usd, 1.0, MOST), ("b", usd, 9.0, ALL)]).pick(Criterion::default());
        assert_eq!(picked(&pick).1, Some("b"));
    }
    let equals = report(&[("a", Some(0.0), 9.0, ALL), ("b", Some(0.0), 1.0, ALL)]);
    assert_eq!(picked(&equals.pick(Criterion::default())).1, Some("b"), "the quicker of two equals");
    let idle = report(&[("idle", Some(0.0), 1.0, NONE), ("b", Some(1.0), 9.0, FEW)]);
    assert_eq!(picked(&idle.pick(Criterion::default())).1, Some("b"), "a tie with one that solves nothing");
}

#[test]
fn it_says_why_there_is_no_pick() {
    for (contenders, verdict, words) in [
        (vec![], Verdict::TooFewContenders, "no contender has a score"),
        (vec![("a", ALL), ("reference", ALL), ("b", "e")], Verdict::TooFewContenders, "only a has"),
        (vec![("a", NONE), ("b", NONE), ("reference", ALL)], Verdict::NothingSolved, "no contender solved"),
        (vec![("a", "ppp ppp"), ("b", "fff fff")], Verdict::TooFewTasks, "at least 4 more"),
        (vec![("a", ALL), ("b", "p p p e e")], Verdict::TooFewTasks, "3 scored tasks in common"),
        (vec![("a", ALL), ("b", "pee pee pee pee pee pee")], Verdict::TooFewTasks, "ended in an error"),
    ] {
        let contenders = Vec::from_iter(contenders.into_iter().map(|(name, marks)| (name, None, 1.0, marks)));
        let pick = report(&contenders).pick(Criterion::default());
        assert_eq!(picked(&pick), (verdict, None), "{words}");
        assert!(pick.headline.contains(words), "{}", pick.headline);
    }
}

#[test]
fn a_rival_that_wins_is_named_beside_prills_own_pick() {
    let mut results = [trials("rival", Some(1.0), 1.0, ALL), trials("own", Some(0.01), 1.0, FEW)].concat();
    results[0].seals.files = false;
    let report = Report::of(&results);
    let pick = report.pick(Criterion::default());
    assert_eq!(picked(&pick), (Verdict::Settled, Some("rival")));
    assert!(pick.reasons.last().unwrap().ends_with("the pick is own, which is detectably worse than it."));
    assert!(pick.warnings[0].contains("rival were not sealed"));
    let own = report.pick(Criterion { prill_only: true, ..Criterion::default() });
    assert_eq!(picked(&own).1, Some("own"));
    assert_eq!(own.warnings, ["Another agent did detectably better than own: rival."]);
}

#[test]
fn only_listed_settings_count_as_tuning() {
    assert!(["app.temperature", "app.context.auto_snip", "context.retain_ratio"].into_iter().all(only_tunes));
    let others =
        ["", "app", "app.base_url", "app.prompt_file", "hooks", "sandbox.mode", "tool_output.store_dir"];
    assert!(!others.into_iter().any(only_tunes));
}
