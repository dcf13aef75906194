//! Bash's commands, by recursive descent. `words` and `redirects` have the rest of the parser.

use super::redirects::HereDocument;
use super::syntax::{Assignment, Node, Piece, Simple, SyntaxError, Word};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 48;
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub type Parsed<T> = Result<T, SyntaxError>;

pub struct Parser<'a> {
    source: &'a str,
    pub rest: &'a str,
    depth: usize,
    pub awaited: Vec<HereDocument>,
}

/// The commands before the first error, since a shell runs those, and the error.
pub fn parse(source: &str) -> (Node, Option<SyntaxError>) {
    let mut nodes = Vec::new();
    let error = match source.len() {
        0..=MAX_BYTES => Parser::new(source).program(&mut nodes).err(),
        _ => Some(SyntaxError::TooComplex),
    };
    (Node::Sequence(nodes), error)
}

/// The assignments and words of `source` without their quotes, if it is one command of plain text.
pub fn simple_command(source: &str) -> Parsed<Option<(Vec<String>, Vec<String>)>> {
    let nodes = match parse(source) {
        (_, Some(error)) => return Err(error),
        (Node::Sequence(nodes), None) => nodes,
        (node, None) => vec![node],
    };
    let [Node::Simple(simple)] = nodes.as_slice() else { return Ok(None) };
    let assignments = simple.assignments.iter().map(|it| Some(format!("{}={}", it.name, plain(&it.value)?)));
    let words = simple.words.iter().map(plain).collect::<Option<_>>();
    Ok(assignments.collect::<Option<_>>().zip(words).filter(|_| simple.redirects.is_empty()))
}

pub fn plain(word: &Word) -> Option<String> {
    let texts = word.iter().map(|piece| match piece {
        Piece::Bare(text) | Piece::Quoted(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

pub fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

fn joined(mut nodes: Vec<Node>, join: fn(Vec<Node>) -> Node) -> Node {
    if nodes.len() == 1 { nodes.remove(0) } else { join(nodes) }
}

impl<'a> Parser<'a> {
    fn new(source: &'a str) -> Self {
        Self { source, rest: source, depth: 0, awaited: Vec::new() }
    }

    /// A parser for text that the shell reads a second time, such as what is between backquotes.
    pub fn inner<'b>(&self, source: &'b str) -> Parser<'b> {
        Parser { depth: self.depth, ..Parser::new(source) }
    }

    pub fn invalid(&self) -> SyntaxError {
        SyntaxError::Invalid(self.since(self.source).matches('\n').count() + 1)
    }

    /// What was read since `rest` was `start`.
    pub fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(SyntaxError::TooComplex);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub fn take_while(&mut self, keeps: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !keeps(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }

    pub fn skip_lines(&mut self) -> Parsed<()> {
        while self.operator("\n") {
            for document in std::mem::take(&mut self.awaited) {
                self.here_document(&document)?;
            }
        }
        Ok(())
    }

    fn operator(&mut self, text: &str) -> bool {
        self.skip_blanks();
        self.eat(text)
    }

    fn is_at(&self, keyword: &str) -> bool {
        self.rest
            .strip_prefix(keyword)
            .is_some_and(|after| after.trim_start_matches("\\\n").chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.is_at(keyword) && self.eat(keyword)
    }

    fn expect(&mut self, closer: &str) -> Parsed<()> {
        let is_found = if closer == ")" { self.operator(closer) } else { self.keyword(closer) };
        if is_found { Ok(()) } else { Err(self.invalid()) }
    }

    fn next_word(&mut self) -> Parsed<Option<Word>> {
        self.skip_blanks();
        self.word()
    }

    pub fn required_word(&mut self) -> Parsed<Word> {
        self.next_word()?.ok_or_else(|| self.invalid())
    }

    pub fn program(&mut self, nodes: &mut Vec<Node>) -> Parsed<()> {
        self.list_into(nodes)?;
        if self.rest.is_empty() { Ok(()) } else { Err(self.invalid()) }
    }

    fn list_into(&mut self, nodes: &mut Vec<Node>) -> Parsed<()> {
        loop {
            self.skip_lines()?;
            let is_closed = self.rest.starts_with([')', ';']) || CLOSERS.iter().any(|word| self.is_at(word));
            if self.rest.is_empty() || is_closed {
                return Ok(());
            }
            let node = self.chain()?;
            let is_background = self.operator("&");
            nodes.push(if is_background { Node::Subshell(node.into()) } else { node });
            let ends_case = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            if ends_case || !(is_background || self.eat(";") || self.rest.starts_with('\n')) {
                return Ok(());
            }
        }
    }

    fn list(&mut self) -> Parsed<Node> {
        let mut nodes = Vec::new();
        self.list_into(&mut nodes)?;
        Ok(Node::Sequence(nodes))
    }

    fn list_until(&mut self, closer: &str) -> Parsed<Node> {
        let list = self.list()?;
        self.expect(closer)?;
        Ok(list)
    }

    /// What follows `$(`. A here-document begun outside it starts after the outer line.
    pub fn substitution(&mut self) -> Parsed<Node> {
        let mut outer = std::mem::take(&mut self.awaited);
        let body = self.nested(|parser| parser.list_until(")"));
        outer.append(&mut self.awaited);
        self.awaited = outer;
        body
    }

    fn chain(&mut self) -> Parsed<Node> {
        let mut nodes = vec![self.pipeline()?];
        loop {
            let is_or = self.operator("||");
            if !is_or && !self.eat("&&") {
                return Ok(joined(nodes, Node::Chain));
            }
            self.skip_lines()?;
            let node = self.pipeline()?;
            nodes.push(if is_or { Node::Maybe(node.into()) } else { node });
        }
    }

    fn pipeline(&mut self) -> Parsed<Node> {
        loop {
            self.skip_blanks();
            let start = self.rest;
            if self.keyword("time") {
                self.keyword("-p");
                self.skip_blanks();
                // Other options belong to the program of that name.
                if self.rest.starts_with('-') {
                    self.rest = start;
                    break;
                }
            } else if !self.keyword("!") {
                break;
            }
        }
        let mut nodes = vec![self.nested(Self::command)?];
        loop {
            self.skip_blanks();
            if self.rest.starts_with("||") || !(self.eat("|&") || self.eat("|")) {
                return Ok(joined(nodes, Node::Pipeline));
            }
            self.skip_lines()?;
            nodes.push(self.nested(Self::command)?);
        }
    }

    fn command(&mut self) -> Parsed<Node> {
        let Some(node) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(if redirects.is_empty() { node } else { Node::Redirected(node.into(), redirects) })
    }

    fn compound(&mut self) -> Parsed<Option<Node>> {
        self.skip_blanks();
        Ok(Some(if let Some(expression) = self.arithmetic()? {
            Node::Words(vec![expression])
        } else if self.eat("(") {
            Node::Subshell(self.list_until(")")?.into())
        } else if self.keyword("{") {
            self.list_until("}")?
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("while") || self.keyword("until") {
            Node::Loop(Node::Sequence(vec![self.list_until("do")?, self.list_until("done")?]).into())
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("[[") {
            self.test()?
        } else if self.keyword("function") {
            let name = self.required_word()?;
            let start = self.rest;
            if !(self.operator("(") && self.operator(")")) {
                self.rest = start;
            }
            self.function(&name)?
        } else if self.keyword("coproc") {
            Node::Subshell(self.nested(Self::command)?.into())
        } else if CLOSERS.iter().any(|word| self.is_at(word)) {
            return Err(self.invalid());
        } else {
            return Ok(None);
        }))
    }

    fn conditional(&mut self) -> Parsed<Node> {
        let mut nodes = vec![self.list_until("then")?, Node::Maybe(self.list()?.into())];
        while self.keyword("elif") {
            nodes.push(Node::Maybe(Node::Sequence(vec![self.list_until("then")?, self.list()?]).into()));
        }
        if self.keyword("else") {
            nodes.push(Node::Maybe(self.list()?.into()));
        }
        self.expect("fi")?;
        Ok(Node::Sequence(nodes))
    }

    fn for_loop(&mut self) -> Parsed<Node> {
        self.skip_blanks();
        if let Some(header) = self.arithmetic()? {
            return Ok(Node::Loop(Node::Sequence(vec![Node::Words(vec![header]), self.loop_body()?]).into()));
        }
        let variable = plain(&self.required_word()?).ok_or_else(|| self.invalid())?;
        self.skip_lines()?;
        let mut values = Vec::new();
        if self.keyword("in") {
            while let Some(word) = self.next_word()? {
                values.push(word);
            }
        } else {
            values.push(vec![Piece::Variable { name: "@".into(), is_quoted: true }]);
        }
        Ok(Node::For { variable, values, body: self.loop_body()?.into() })
    }

    fn loop_body(&mut self) -> Parsed<Node> {
        self.operator(";");
        self.skip_lines()?;
        if self.keyword("{") {
            return self.list_until("}");
        }
        self.expect("do")?;
        self.list_until("done")
    }

    fn case(&mut self) -> Parsed<Node> {
        let mut nodes = vec![Node::Words(vec![self.required_word()?])];
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.keyword("esac") {
                return Ok(Node::Sequence(nodes));
            }
            self.eat("(");
            let mut patterns = vec![self.required_word()?];
            while self.operator("|") {
                patterns.push(self.required_word()?);
            }
            self.expect(")")?;
            nodes.extend([Node::Words(patterns), Node::Maybe(self.list()?.into())]);
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&") || self.is_at("esac")) {
                return Err(self.invalid());
            }
        }
    }

    /// What follows `[[`, where operators compare and do not redirect.
    fn test(&mut self) -> Parsed<Node> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.keyword("]]") {
                return Ok(Node::Words(words));
            }
            if self.keyword("=~") {
                self.skip_blanks();
                words.push(self.regular_expression()?);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else if !["&&", "||", "(", ")", "<", ">"].iter().any(|operator| self.eat(operator)) {
                return Err(self.invalid());
            }
        }
    }

    fn function(&mut self, name: &Word) -> Parsed<Node> {
        self.skip_lines()?;
        let name = plain(name).ok_or_else(|| self.invalid())?;
        Ok(Node::Function { name, body: self.nested(Self::command)?.into() })
    }

    fn simple(&mut self) -> Parsed<Node> {
        let mut simple = Simple::default();
        loop {
            if let Some(redirect) = self.redirect()? {
                simple.redirects.push(redirect);
                continue;
            }
            let Some(word) = self.word()? else { break };
            match simple.words.is_empty().then(|| assigned_name(&word)).flatten() {
                Some(name) => simple.assignments.push(assignment(name, word)),
                None => simple.words.push(word),
            }
        }
        match (simple.words.as_slice(), simple.assignments.len() + simple.redirects.len()) {
            ([], 0) => Err(self.invalid()),
            ([name], 0) if self.eat("(") => {
                self.expect(")")?;
                self.function(name)
            }
            _ => Ok(Node::Simple(simple)),
        }
    }
}

/// The `a` of `a=…`, `a+=…` or `a[…]=…`.
pub fn assigned_name(word: &Word) -> Option<String> {
    let Some(Piece::Bare(text)) = word.first() else { return None };
    let (name, after) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    let closes = |piece: &Piece| matches!(piece, Piece::Bare(it) if it.contains("]=") || it.contains("]+="));
    let assigns = after.starts_with('=')
        || after.starts_with("+=")
        || (after.starts_with('[') && word.iter().any(closes));
    (assigns && name.starts_with(|c: char| !c.is_ascii_digit())).then(|| name.to_owned())
}

fn assignment(name: String, mut value: Word) -> Assignment {
    if let Some(Piece::Bare(text)) = value.first_mut()
        && let Some(after) = text[name.len()..].strip_prefix('=')
    {
        *text = after.to_owned();
        if text.is_empty() {
            value.remove(0);
        }
        return Assignment { name, value };
    }
    Assignment { name, value: vec![Piece::Opaque(value)] }
}
