//! Bash's redirections and here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::grammar::{Parsed, Parser, plain};
use super::syntax::{Piece, Redirect, Word};

/// Longer ones first.
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "&>>", "<<", "<&", "<>", ">>", ">&", ">|", "&>", "<", ">"];

pub struct HereDocument {
    end: String,
    strips_tabs: bool,
    expands: bool,
    text: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        let start = self.rest;
        let has_descriptor = !self.take_while(|c| c.is_ascii_digit()).is_empty();
        let is_word = ["<(", ">("].iter().any(|opener| self.rest.starts_with(opener))
            || (has_descriptor && self.rest.starts_with('&'));
        let Some(operator) = REDIRECTIONS.into_iter().find(|operator| !is_word && self.eat(operator)) else {
            self.rest = start;
            return Ok(None);
        };
        self.skip_blanks();
        let start = self.rest;
        let word = self.required_word()?;
        Ok(Some(match operator {
            "<<" | "<<-" => {
                let written = self.since(start);
                let text = Rc::new(OnceCell::new());
                self.awaited.push(HereDocument {
                    end: plain(&word).unwrap_or_else(|| written.replace(['\'', '"'], "")),
                    strips_tabs: operator == "<<-",
                    expands: !written.replace("\\\n", "").contains(['\'', '"', '\\']),
                    text: Rc::clone(&text),
                });
                Redirect::Text(text)
            }
            "<<<" => Redirect::Text(Rc::new(word.into())),
            "<" | "<&" => Redirect::Read(word),
            ">&" => Redirect::Duplicate(word),
            ">>" | "&>>" | "<>" => Redirect::Append(word),
            _ => Redirect::Write(word),
        }))
    }

    pub fn here_document(&mut self, document: &HereDocument) -> Parsed<()> {
        let mut text = String::new();
        while !self.rest.is_empty() {
            if document.strips_tabs {
                self.take_while(|c| c == '\t');
            }
            let mut line = self.take_while(|c| c != '\n').to_owned();
            while self.eat("\n")
                && document.expands
                && line.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1
            {
                line.pop();
                line.push_str(self.take_while(|c| c != '\n'));
            }
            if line == document.end {
                break;
            }
            text.extend([line.as_str(), "\n"]);
        }
        let word = match document.expands {
            true => self.inner(&text).nested(|parser| parser.quoted(None))?,
            false => vec![Piece::Quoted(text)],
        };
        document.text.get_or_init(|| word);
        Ok(())
    }
}
