use std::time::{Duration, SystemTime};

use super::*;
use crate::rewind::apply_steps;

const SETUP: &str =
    "mkdir -p d/e; echo 1 > d/e/f; echo 2 > swap; seq 9 > merged; echo 4 > forced; ln -s swap link";
const COMMAND: &str = "rm -r d swap link; echo file > d; mkdir -p swap/in; echo x > swap/in/x; echo 0 > t; seq 9 >> t; mv t merged; echo agent > forced";

#[test]
fn a_revert_stopped_at_any_step_can_be_finished_or_redone() {
    let start = || {
        let mut world = World::new(SETUP);
        world.turn(COMMAND);
        world.shell("echo user >> merged; echo user > forced");
        world
    };
    let mut whole = start();
    let changed = whole.picture();
    whole.try_revert(None, What::Both, true).unwrap();
    let reverted = whole.picture();

    for limit in 0.. {
        for finishes in [true, false] {
            let mut world = start();
            let plan = world.plan(None, What::Both, true);
            if apply_steps(&plan, &world.tracker, &mut world.log, limit).unwrap() {
                return assert_eq!(limit, 12);
            }
            world.shell("echo half > .prill-restoring");
            world.restart();
            assert!(unfinished(&world.log).unwrap());
            if finishes {
                assert!(world.revert().finishes);
                assert_eq!((world.picture(), world.messages().len()), (reverted.clone(), 0), "{limit}");
            }
            world.redo();
            assert_eq!((world.picture(), world.messages().len()), (changed.clone(), 1), "{limit}");
            assert!(!unfinished(&world.log).unwrap());
        }
    }
}

#[test]
fn a_redo_stopped_at_any_step_can_be_finished() {
    for limit in 0.. {
        let mut world = World::new(SETUP);
        let before = world.picture();
        world.turn(COMMAND);
        let after = world.picture();
        world.revert();
        let plan = plan_redo(&world.tracker, &world.log, false).unwrap();
        if apply_steps(&plan, &world.tracker, &mut world.log, limit).unwrap() {
            return assert_eq!(limit, 12);
        }
        world.restart();
        assert!(world.redo().finishes);
        assert_eq!(world.picture(), after, "{limit}");
        world.revert();
        assert_eq!(world.picture(), before, "{limit}");
    }
}

#[test]
fn an_edit_made_while_a_revert_was_unfinished_is_kept() {
    let mut world = World::new("echo old > a");
    world.turn("echo agent > a");
    let plan = world.plan(None, What::Both, false);
    apply_steps(&plan, &world.tracker, &mut world.log, 0).unwrap();
    world.shell("echo user > a");
    assert!(matches!(world.try_revert(None, What::Both, false), Err(UndoError::Conflict(_))));
    world.try_revert(None, What::Both, true).unwrap();
    assert_eq!(world.read("a"), "old\n");
    world.redo();
    assert_eq!(world.read("a"), "user\n");
}

fn die_in(world: &mut World, scope: Scope, script: &str) {
    world.begin(script);
    std::mem::forget(world.tracker.before(&world.uuid(), scope).unwrap());
    world.shell(script);
    world.restart();
}

fn recover(world: &mut World) {
    world.log.append(world.tracker.recover(&world.uuid()).unwrap().unwrap()).unwrap();
    world.end();
    assert_eq!(world.tracker.recover(&world.uuid()).unwrap(), None);
}

#[test]
fn a_call_that_the_process_died_in_is_recovered() {
    for scope in [Scope::Tree, Scope::File("a".into())] {
        let mut world = World::new("echo old > a");
        world.turn("true");
        world.shell("echo user > a");
        die_in(&mut world, scope, "echo agent > a");
        // Another conversation works in the same tree first, and prunes.
        assert_eq!(world.tracker.recover("another").unwrap(), None);
        assert!(world.tracker.covers_tree());
        world.tracker.snapshots.prune().unwrap();
        recover(&mut world);
        assert!(world.revert().after_crash);
        assert_eq!(world.read("a"), "user\n");
    }
}

#[test]
fn an_edit_long_after_a_crash_is_the_users() {
    let mut world = World::new("echo old | tee a b");
    die_in(&mut world, Scope::Tree, "rm b");
    let marker = fs::read_dir(world.options.store_dir.join("calls")).unwrap().next().unwrap().unwrap();
    fs::File::open(marker.path())
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(3600))
        .unwrap();
    world.shell("echo user > a");
    recover(&mut world);
    assert_eq!(actions(&world.revert()), [("a", Action::Skip), ("b", Action::Create)]);
    assert_eq!(world.read("a"), "user\n");
}

fn cut_short(direction: Direction) -> World {
    let mut world = World::new("mkdir d; echo old | tee a d/b");
    world.turn("echo agent | tee a d/b");
    let plan = match direction {
        Direction::Revert => world.plan(None, What::Both, false),
        Direction::Redo => {
            world.revert();
            plan_redo(&world.tracker, &world.log, false).unwrap()
        }
    };
    apply_steps(&plan, &world.tracker, &mut world.log, 1).unwrap();
    world
}

#[test]
fn force_gives_up_what_cannot_be_finished() {
    let harms = ["rm -r ../home/snapshots", "echo 9 > ../home/snapshots/format", "mv ../project ../moved"];
    for harm in harms {
        for (direction, redoes) in
            [Direction::Revert, Direction::Redo].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let mut world = cut_short(direction);
            world.shell(harm);
            let files = world.picture();
            let mut take = |force| {
                if redoes { world.try_redo(force) } else { world.try_revert(None, What::Both, force) }
            };
            assert!(matches!(take(false), Err(UndoError::Stuck(_))), "{harm}");
            assert!(take(true).unwrap().gives_up.is_some(), "{harm}");
            assert_eq!((unfinished(&world.log).unwrap(), world.picture()), (false, files), "{harm}");
        }
    }
}

#[test]
fn force_ends_an_interrupted_step_that_something_is_in_the_way_of() {
    for direction in [Direction::Revert, Direction::Redo] {
        let mut world = cut_short(direction);
        world.shell("rm -r d; echo user > d");
        let error = world.try_revert(None, What::Both, true).unwrap_err();
        assert!(
            matches!(&error, UndoError::GivenUp(why) if why == "something else is in the way of d/b"),
            "{error}"
        );
        assert_eq!((unfinished(&world.log).unwrap(), world.read("d")), (false, "user\n".into()));
    }
}
