//! A trial parse that builds nothing. The parser's time is quadratic in a page's depth, and misnested
//! tags multiply its elements, so the real parse only starts on a page that passes this one.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::TreeBuilderOpts;
use html5ever::{Attribute, ParseOpts, QualName, ns, parse_document};

pub const MAX_DEPTH: usize = 512;
const MAX_NODES: usize = 500_000;
const STEP_BYTES: usize = 2048;

pub fn is_within_limits(mut html: &str, deadline: Instant) -> bool {
    let gauge = Gauge { document: Mark::unnamed(), deepest: Cell::new(0), nodes: Cell::new(0) };
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let mut parser = parse_document(&gauge, ParseOpts { tree_builder, ..ParseOpts::default() });
    while !html.is_empty() {
        let step = prill_text::head(html, STEP_BYTES);
        html = &html[step.len()..];
        parser.process(step.into());
        if gauge.deepest.get() > MAX_DEPTH || gauge.nodes.get() > MAX_NODES || Instant::now() > deadline {
            return false;
        }
    }
    true
}

struct Gauge {
    document: Rc<Mark>,
    deepest: Cell<usize>,
    nodes: Cell<usize>,
}

/// All that is kept of a node.
struct Mark {
    name: QualName,
    depth: Cell<usize>,
}

impl Mark {
    fn unnamed() -> Rc<Self> {
        Rc::new(Self { name: QualName::new(None, ns!(), "".into()), depth: Cell::new(0) })
    }
}

impl TreeSink for &Gauge {
    type Handle = Rc<Mark>;
    type Output = ();
    type ElemName<'a>
        = &'a QualName
    where
        Self: 'a;

    fn append(&self, parent: &Rc<Mark>, child: NodeOrText<Rc<Mark>>) {
        if let NodeOrText::AppendNode(child) = child {
            child.depth.set(parent.depth.get() + 1);
            self.deepest.set(self.deepest.get().max(child.depth.get()));
            self.nodes.set(self.nodes.get() + 1);
        }
    }

    fn append_based_on_parent_node(&self, element: &Rc<Mark>, _: &Rc<Mark>, child: NodeOrText<Rc<Mark>>) {
        self.append(element, child);
    }

    fn append_before_sibling(&self, sibling: &Rc<Mark>, child: NodeOrText<Rc<Mark>>) {
        self.append(sibling, child);
    }

    fn create_element(&self, name: QualName, _: Vec<Attribute>, _: ElementFlags) -> Rc<Mark> {
        Rc::new(Mark { name, depth: Cell::new(0) })
    }

    fn create_comment(&self, _: StrTendril) -> Rc<Mark> {
        Mark::unnamed()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Rc<Mark> {
        Mark::unnamed()
    }

    fn get_document(&self) -> Rc<Mark> {
        self.document.clone()
    }

    fn get_template_contents(&self, target: &Rc<Mark>) -> Rc<Mark> {
        target.clone()
    }

    fn elem_name<'a>(&'a self, target: &'a Rc<Mark>) -> &'a QualName {
        &target.name
    }

    fn same_node(&self, one: &Rc<Mark>, other: &Rc<Mark>) -> bool {
        Rc::ptr_eq(one, other)
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn add_attrs_if_missing(&self, _: &Rc<Mark>, _: Vec<Attribute>) {}
    fn remove_from_parent(&self, _: &Rc<Mark>) {}
    fn reparent_children(&self, _: &Rc<Mark>, _: &Rc<Mark>) {}
}
