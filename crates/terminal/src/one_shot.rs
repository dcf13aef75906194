use prill_protocol::{Delivery, Event, Input, Op, Outcome, SessionHandle, TurnStatus};

use crate::{Printer, Signals};

/// Runs one turn, and returns the exit code.
pub async fn one_shot(
    mut session: SessionHandle,
    input: Input,
    mut printer: Printer<'_>,
    signals: Signals,
) -> u8 {
    session.send(Op::Submit { input, delivery: Delivery::FollowUp });
    let _caught = signals.guard(&session, false);
    let mut outcome = None;
    loop {
        tokio::select! {
            event = session.next() => match event {
                // Held back, so that it is the last line whatever shutting down has to say.
                Some(Event::Result(result)) => {
                    outcome = Some(result);
                    session.send(Op::Shutdown);
                }
                Some(event) => printer.show(&event),
                None => break,
            },
            () = printer.count_down() => {}
        }
    }
    let outcome = outcome.unwrap_or_else(|| {
        let cause = "the turn broke off; `prill -r latest` goes on from what was saved";
        Outcome::failed(cause.to_owned(), TurnStatus::Failed.exit_code())
    });
    let exit_code = outcome.exit_code;
    printer.show(&Event::Result(outcome));
    exit_code
}
