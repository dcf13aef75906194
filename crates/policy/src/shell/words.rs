//! Bash's words: quotes, escapes and expansions.

use super::grammar::{Parsed, Parser, assigned_name, ends_word};
use super::syntax::{Node, Piece, SyntaxError, Word};

/// How far `((` is followed to tell arithmetic from a subshell in a subshell.
const MAX_ARITHMETIC_BYTES: usize = 4096;

fn push(word: &mut Word, c: char, is_quoted: bool) {
    match (word.last_mut(), is_quoted) {
        (Some(Piece::Bare(text)), false) | (Some(Piece::Quoted(text)), true) => text.push(c),
        (_, false) => word.push(Piece::Bare(c.into())),
        (_, true) => word.push(Piece::Quoted(c.into())),
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl Parser<'_> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Parsed<char> {
        let c = self.peek().ok_or_else(|| self.invalid())?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    pub fn word(&mut self) -> Parsed<Option<Word>> {
        let mut word = Word::new();
        while let Some(c) = self.peek() {
            let follows =
                |marks: &[char]| matches!(word.last(), Some(Piece::Bare(it)) if it.ends_with(marks));
            if self.eat("<(") || self.eat(">(") {
                word.push(Piece::Process(self.substitution()?));
            } else if c == '(' && follows(&['=']) && assigned_name(&word).is_some() {
                word.push(Piece::Array(self.nested(Self::array)?));
            } else if follows(&['@', '!', '?', '+', '*']) && self.eat("(") {
                // An extended glob, whose mark is not text.
                if let Some(Piece::Bare(text)) = word.last_mut() {
                    text.pop();
                }
                word.push(Piece::Opaque(self.enclosed(Some('('), ')', false)?));
            } else if ends_word(c) {
                break;
            } else {
                self.unquoted_piece(&mut word)?;
            }
        }
        Ok(Some(word).filter(|word| !word.is_empty()))
    }

    /// The right side of `=~`, where brackets and bars are text.
    pub fn regular_expression(&mut self) -> Parsed<Word> {
        let mut word = Word::new();
        while self.peek().is_some_and(|c| matches!(c, '(' | '|') || !ends_word(c)) {
            match self.eat("(") {
                true => word.extend(self.enclosed(Some('('), ')', false)?),
                false => self.unquoted_piece(&mut word)?,
            }
        }
        Ok(word)
    }

    fn array(&mut self) -> Parsed<Vec<Word>> {
        self.next()?;
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat(")") {
                return Ok(words);
            }
            words.push(self.word()?.ok_or_else(|| self.invalid())?);
        }
    }

    fn unquoted_piece(&mut self, word: &mut Word) -> Parsed<()> {
        match self.next()? {
            '\\' if self.eat("\n") => {}
            '\\' if !self.rest.is_empty() => push(word, self.next()?, true),
            '\'' => {
                word.push(Piece::Quoted(self.take_while(|c| c != '\'').into()));
                self.next()?;
            }
            '"' => word.extend(self.quoted(Some('"'))?),
            '$' if self.eat("\"") => word.extend(self.quoted(Some('"'))?),
            '$' if self.eat("'") => word.push(Piece::Quoted(self.escaped_text()?)),
            '$' => self.dollar(word, false)?,
            '`' => word.push(self.backquoted(false)?),
            c => push(word, c, false),
        }
        Ok(())
    }

    /// Text in double quotes, or with no `closer` the whole of a here-document.
    pub fn quoted(&mut self, closer: Option<char>) -> Parsed<Word> {
        let mut word = Word::new();
        while closer.is_some() || !self.rest.is_empty() {
            match self.next()? {
                c if Some(c) == closer => break,
                '\\' if self.eat("\n") => {}
                '\\' if self.peek().is_some_and(|c| matches!(c, '$' | '`' | '\\') || Some(c) == closer) => {
                    push(&mut word, self.next()?, true);
                }
                '$' => self.dollar(&mut word, true)?,
                '`' => word.push(self.backquoted(true)?),
                c => push(&mut word, c, true),
            }
        }
        if word.is_empty() {
            word.push(Piece::Quoted(String::new()));
        }
        Ok(word)
    }

    /// What follows `$'`.
    fn escaped_text(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            text.push(match self.next()? {
                '\'' => return Ok(text),
                '\\' if self.peek().is_some_and(|c| c.is_digit(8)) => self.code_point(8, 3),
                '\\' => match self.next()? {
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    'x' => self.code_point(16, 2),
                    'u' => self.code_point(16, 4),
                    'U' => self.code_point(16, 8),
                    c @ ('\\' | '\'' | '"') => c,
                    _ => char::REPLACEMENT_CHARACTER,
                },
                c => c,
            });
        }
    }

    fn code_point(&mut self, radix: u32, max_digits: usize) -> char {
        let length = self.rest.chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        u32::from_str_radix(digits, radix)
            .ok()
            .and_then(char::from_u32)
            .map_or(char::REPLACEMENT_CHARACTER, super::arg::unmarked)
    }

    fn dollar(&mut self, word: &mut Word, is_quoted: bool) -> Parsed<()> {
        while self.eat("\\\n") {}
        let piece = if let Some(expression) = self.arithmetic()? {
            Piece::Opaque(expression)
        } else if self.eat("(") {
            Piece::Output { body: self.substitution()?, is_quoted }
        } else if self.eat("[") {
            Piece::Opaque(self.enclosed(Some('['), ']', true)?)
        } else if self.eat("{") {
            self.braced(is_quoted)?
        } else if self.peek().is_some_and(|c| c.is_ascii_digit() || "@*#?-$!".contains(c)) {
            Piece::Variable { name: self.next()?.into(), is_quoted }
        } else if self.peek().is_some_and(is_in_name) {
            Piece::Variable { name: self.take_while(is_in_name).into(), is_quoted }
        } else {
            push(word, '$', true);
            return Ok(());
        };
        word.push(piece);
        Ok(())
    }

    /// What follows `${`.
    fn braced(&mut self, is_quoted: bool) -> Parsed<Piece> {
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            // Bash 5.3 runs what is in `${ …; }`.
            return Err(self.invalid());
        }
        let name = if self.eat("@") { "@" } else { self.take_while(is_in_name) };
        if ["}", "[@]}", ":?}"].iter().any(|end| self.eat(end)) {
            return Ok(Piece::Variable { name: name.into(), is_quoted });
        }
        Ok(Piece::Opaque(self.enclosed(None, '}', is_quoted)?))
    }

    /// `((…))`, unless the two brackets close apart, which makes them subshells.
    pub fn arithmetic(&mut self) -> Parsed<Option<Word>> {
        let Some(inside) = self.rest.strip_prefix("((") else { return Ok(None) };
        let mut open = 1;
        let closer = inside.bytes().take(MAX_ARITHMETIC_BYTES).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        });
        if closer.is_none_or(|at| !inside[at..].starts_with("))")) {
            return Ok(None);
        }
        self.rest = inside;
        let expression = self.enclosed(Some('('), ')', true)?;
        if self.eat(")") { Ok(Some(expression)) } else { Err(self.invalid()) }
    }

    /// Everything up to `closer`. Where `is_quoted`, single quotes group and still expand.
    fn enclosed(&mut self, opener: Option<char>, closer: char, is_quoted: bool) -> Parsed<Word> {
        self.nested(|parser| {
            let mut word = Word::new();
            let mut open = 1;
            loop {
                open += usize::from(opener.is_some() && parser.peek() == opener);
                open -= usize::from(parser.peek() == Some(closer));
                if open == 0 {
                    parser.next()?;
                    return Ok(word);
                }
                if is_quoted && parser.eat("'") {
                    let text = parser.take_while(|c| c != '\'');
                    parser.next()?;
                    match parser.inner(text).quoted(None) {
                        Err(SyntaxError::Invalid(_)) => {}
                        pieces => word.extend(pieces?),
                    }
                } else if !is_quoted && (parser.eat("<(") || parser.eat(">(")) {
                    word.push(Piece::Process(parser.substitution()?));
                } else {
                    parser.unquoted_piece(&mut word)?;
                }
            }
        })
    }

    fn backquoted(&mut self, is_quoted: bool) -> Parsed<Piece> {
        let mut source = String::new();
        loop {
            source.push(match self.next()? {
                '`' => break,
                '\\' if self.peek().is_some_and(|c| "$`\\".contains(c) || (is_quoted && c == '"')) => {
                    self.next()?
                }
                c => c,
            });
        }
        let mut nodes = Vec::new();
        self.inner(&source).nested(|parser| parser.program(&mut nodes)).map_err(|error| match error {
            SyntaxError::Invalid(_) => self.invalid(),
            error => error,
        })?;
        Ok(Piece::Output { body: Node::Sequence(nodes), is_quoted })
    }
}
