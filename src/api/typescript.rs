//! Generates the page's `messages.d.ts` from the types that are sent, and checks the committed one.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

use super::message::Update;
use super::view::{ViewerMessage, ViewerRequest};

pub const BLESS: &str = "FXTAIL_BLESS=1 cargo test --lib generated";

/// Collects a type's declaration, and those of all the types in it.
pub struct Declarations {
    config: Config,
    pub by_name: BTreeMap<String, String>,
}

impl Declarations {
    pub fn of_messages() -> Declarations {
        let config = Config::new().with_large_int("number");
        let mut declarations = Declarations { config, by_name: BTreeMap::new() };
        declarations.visit::<Update>();
        declarations.visit::<ViewerMessage>();
        declarations.visit::<ViewerRequest>();
        declarations
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only named types have a path; a list or an option has none.
        if T::output_path().is_none() {
            return;
        }
        let name = T::ident(&self.config);
        let docs = T::docs().unwrap_or_default();
        let declaration = format!("{docs}export {}\n", T::decl(&self.config));
        match self.by_name.insert(name.clone(), declaration.clone()) {
            Some(earlier) => assert_eq!(earlier, declaration, "two types are called {name}"),
            None => T::visit_dependencies(self),
        }
    }
}

/// Fails unless the committed file has this text. With `FXTAIL_BLESS` set, it is given the text.
pub fn check_generated(path: &str, text: &str) {
    let path = support::source(path);
    if std::env::var_os("FXTAIL_BLESS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap();
    assert!(committed == text, "{} is out of date; run {BLESS}", path.display());
}

#[test]
fn the_pages_types_are_generated_from_those_that_are_sent() {
    let mut text = format!(
        "// The messages of docs/messages.md. Generated from src/api by `{BLESS}`.\n\n\
         export type Message = Update | ViewerMessage;\n"
    );
    for declaration in Declarations::of_messages().by_name.values() {
        text.push('\n');
        text.extend(declaration.lines().map(|line| format!("{}\n", line.trim_end())));
    }
    check_generated("web/page/messages.d.ts", &text);
}
