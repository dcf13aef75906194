use prill_testkit::{Scratch, Terminal};

use super::*;

const IN_TERMINAL: &str = "PRILL_TEST_IS_IN_TERMINAL";

/// Runs the test whose name starts so again, on a terminal.
fn on_a_terminal(test: &str) -> (Terminal, Scratch) {
    let scratch = Scratch::default();
    let mut command = scratch.command(std::env::current_exe().unwrap().to_str().unwrap());
    command.args([&format!("screen::tests::{test}"), "--nocapture"]).env(IN_TERMINAL, "1");
    (Terminal::spawn(&command, 100, 40), scratch)
}

async fn panic_elsewhere_and_then_here() {
    let mut screen = Screen::open(Modes { is_full_screen: true, takes_mouse: true }).unwrap();
    assert!(std::thread::spawn(|| panic!("elsewhere")).join().is_err());
    screen.show(b"\x1b[H\x1b[?25lunharmed");
    while !matches!(screen.next().await, Arrival::Event(Event::Key(_))) {}
    panic!("right here");
}

#[tokio::test]
async fn a_panic_restores_the_terminal_unless_it_is_on_another_thread() {
    if std::env::var_os(IN_TERMINAL).is_some() {
        return panic_elsewhere_and_then_here().await;
    }
    let (mut terminal, _scratch) = on_a_terminal("a_panic");
    assert_eq!(terminal.wait_for("unharmed"), "unharmed");
    assert!(terminal.modes().contains("raw"));

    terminal.type_text("x");
    assert_ne!(terminal.wait_exit(), 0);
    assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());
    let screen = terminal.screen();
    assert!(screen.contains("\nright here\n") && screen.contains("\nelsewhere\n"), "{screen}");
}

fn recurse(depth: u64) -> u64 {
    if std::hint::black_box(depth) == u64::MAX { 0 } else { std::hint::black_box(recurse(depth + 1)) }
}

#[tokio::test]
async fn a_stack_overflow_on_any_thread_restores_the_terminal() {
    if std::env::var_os(IN_TERMINAL).is_some() {
        let no_core = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
        rustix::process::setrlimit(rustix::process::Resource::Core, no_core).unwrap();
        let _screen = Screen::open(Modes { is_full_screen: true, takes_mouse: true }).unwrap();
        std::thread::spawn(|| recurse(0)).join().unwrap();
        return;
    }
    let (mut terminal, _scratch) = on_a_terminal("a_stack_overflow");
    assert_ne!(terminal.wait_exit(), 0);
    terminal.wait_for("prill crashed on a stack overflow");
    assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());
}
