//! A command's words as settings with names, so that two commands can be told apart by few of them.

use std::collections::BTreeMap;

/// `-b 480`, `--size=2` and `NAME=2` name their values, and a flag alone has the value "yes". Any other
/// word is "argument 1", "argument 2" and so on.
pub fn of_command(words: &[String]) -> BTreeMap<String, String> {
    let is_flag =
        |word: &str| word.starts_with('-') && word.len() > 1 && word.parse::<f64>().is_err();
    let mut settings = BTreeMap::<String, String>::new();
    let mut words = words.iter().map(String::as_str).peekable();
    settings.extend(words.next().map(|program| ("program".into(), program.into())));
    let mut arguments = 0;
    while let Some(word) = words.next() {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) if !name.is_empty() => (name.to_owned(), value),
            _ if is_flag(word) => {
                (word.to_owned(), words.next_if(|it| !is_flag(it)).unwrap_or("yes"))
            }
            _ => {
                arguments += 1;
                (format!("argument {arguments}"), word)
            }
        };
        settings.entry(name).and_modify(|all| *all += &format!(" {value}")).or_insert(value.into());
    }
    settings
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_take_their_values_and_other_words_are_counted() {
        let words = "./solve in.mtx -b 480 --trace --tol=1e-3 -s -1 out -b 2".split(' ');
        let settings = super::of_command(&Vec::from_iter(words.map(String::from)));
        let settings = settings.iter().map(|(name, value)| format!("{name}:{value}"));
        assert_eq!(
            Vec::from_iter(settings).join(","),
            "--tol:1e-3,--trace:yes,-b:480 2,-s:-1,argument 1:in.mtx,argument 2:out,program:./solve"
        );
    }
}
