//! The tree of a bash program, reduced to what decides which commands run and with what.

use std::cell::OnceCell;
use std::rc::Rc;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("it has a syntax error on line {0}")]
    Invalid(usize),
    #[error("it is too long or too deeply nested")]
    TooComplex,
}

#[derive(Debug)]
pub enum Node {
    Simple(Simple),
    Sequence(Vec<Node>),
    /// Joined by `&&`, or by `||` where the node is a `Maybe`.
    Chain(Vec<Node>),
    Pipeline(Vec<Node>),
    Subshell(Box<Node>),
    /// A branch, which may not run.
    Maybe(Box<Node>),
    Loop(Box<Node>),
    For {
        variable: String,
        values: Vec<Word>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    /// Words that are expanded and not run, as in `[[ … ]]`.
    Words(Vec<Word>),
    Redirected(Box<Node>, Vec<Redirect>),
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    pub value: Word,
}

#[derive(Debug)]
pub enum Redirect {
    Read(Word),
    Write(Word),
    Append(Word),
    /// `>&`, whose word is a descriptor or else a file.
    Duplicate(Word),
    /// A here-string, or a here-document, whose text is only known at the end of the line.
    Text(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Piece>;

#[derive(Debug)]
pub enum Piece {
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        is_quoted: bool,
    },
    /// `$(…)` or backquotes.
    Output {
        body: Node,
        is_quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Process(Node),
    /// The `(a b)` of an assignment.
    Array(Vec<Word>),
    /// An expansion whose value is not worked out, with whatever it expands on the way.
    Opaque(Word),
}
