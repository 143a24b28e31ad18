use serde_json::{Value, to_value};

use super::*;

const EXAMPLE: &str = include_str!("../../../config.example.toml");

#[test]
fn the_example_shows_the_defaults() {
    let example = Config::parse(EXAMPLE.as_bytes()).unwrap();
    assert_eq!(to_value(example).unwrap(), to_value(Config::default()).unwrap());
}

#[test]
fn a_retention_of_zero_removes_nothing() {
    assert_eq!(Config::parse(b"output.retention = '0s'").unwrap().output.retention, None);
}

#[test]
fn every_path_may_start_at_home() {
    let home = std::env::home_dir().unwrap().join("x");
    for (section, key) in [
        ("output", "dir"),
        ("server", "token_file"),
        ("server", "tls_certificate"),
        ("server", "tls_key"),
        ("metrics", "textfile"),
    ] {
        let config = Config::parse(format!("{section}.{key} = '~/x'").as_bytes()).unwrap();
        assert_eq!(to_value(config).unwrap()[section][key], home.to_str().unwrap(), "{key}");
    }
}

#[test]
fn the_example_has_every_key() {
    let uncommented = |line: &'static str| {
        let is_key = |key: &str| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        let sets_key = |rest: &&str| rest.split_once(" = ").is_some_and(|(key, _)| is_key(key));
        line.strip_prefix("# ").filter(sets_key).unwrap_or(line)
    };
    let text = EXAMPLE.lines().map(uncommented).collect::<Vec<_>>().join("\n");
    Config::parse(text.as_bytes()).unwrap();
    let shown: Value = toml::from_str(&text).unwrap();
    for (section, keys) in to_value(Config::default()).unwrap().as_object().unwrap() {
        assert!(!shown[section].is_null(), "{section}");
        for key in keys.as_object().into_iter().flat_map(|keys| keys.keys()) {
            assert!(!shown[section][key].is_null(), "{section}.{key}");
        }
    }
}
