use prill_testkit::{Scratch, Terminal};

use super::*;

const IN_TERMINAL: &str = "PRILL_TEST_IS_IN_TERMINAL";

async fn panic_elsewhere_and_then_here() {
    let mut screen = Screen::open(Modes { is_full_screen: true, takes_mouse: true }).unwrap();
    assert!(std::thread::spawn(|| panic!("elsewhere")).join().is_err());
    screen.show(b"\x1b[H\x1b[?25lunharmed");
    while !matches!(screen.next().await, Arrival::Event(Event::Key(_))) {}
    panic!("right here");
}

/// The test runs itself again on a terminal, and panics there.
#[tokio::test]
async fn a_panic_restores_the_terminal_unless_it_is_on_another_thread() {
    if std::env::var_os(IN_TERMINAL).is_some() {
        return panic_elsewhere_and_then_here().await;
    }
    let scratch = Scratch::default();
    let mut command = scratch.command(std::env::current_exe().unwrap().to_str().unwrap());
    command.args(["screen::tests::a_panic", "--nocapture"]).env(IN_TERMINAL, "1");
    let mut terminal = Terminal::spawn(&command, 100, 40);
    assert_eq!(terminal.wait_for("unharmed"), "unharmed");
    assert!(terminal.modes().contains("raw"));

    terminal.type_text("x");
    assert_ne!(terminal.wait_exit(), 0);
    assert!(terminal.modes().is_empty(), "{:?}", terminal.modes());
    let screen = terminal.screen();
    assert!(screen.contains("\nright here\n") && screen.contains("\nelsewhere\n"), "{screen}");
}
