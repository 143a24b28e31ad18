//! Generates the page's `messages.d.ts` from the types that are sent, and checks the committed one.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

use super::message::Update;
use super::view::{ViewerMessage, ViewerRequest};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web/page/messages.d.ts");
const BLESS: &str = "FXTAIL_BLESS=1 cargo test --lib typescript";

/// Collects a type's declaration, and those of all the types in it.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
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

fn generate() -> String {
    let config = Config::new().with_large_int("number");
    let mut declarations = Declarations { config, by_name: BTreeMap::new() };
    declarations.visit::<Update>();
    declarations.visit::<ViewerMessage>();
    declarations.visit::<ViewerRequest>();
    let mut text = format!(
        "// The messages of docs/messages.md. Generated from src/api by `{BLESS}`.\n\n\
         export type Message = Update | ViewerMessage;\n"
    );
    for declaration in declarations.by_name.values() {
        text.push('\n');
        text.extend(declaration.lines().map(|line| format!("{}\n", line.trim_end())));
    }
    text
}

#[test]
fn the_pages_types_are_those_that_are_sent() {
    let generated = generate();
    if std::env::var_os("FXTAIL_BLESS").is_some() {
        std::fs::write(PATH, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(PATH).unwrap();
    assert!(committed == generated, "{PATH} is out of date; run {BLESS}");
}
