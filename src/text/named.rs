//! Closed sets whose members have a public name.

/// Declares an enum with `ALL`, `name()`, `Display` and its serde forms from one list.
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $type:ident {
        $($(#[$member_meta:meta])* $member:ident = $name:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        pub enum $type {
            $($(#[$member_meta])* #[serde(rename = $name)] $member,)+
        }

        #[allow(dead_code, reason = "not every set is listed somewhere")]
        impl $type {
            pub const ALL: [$type; [$($name),+].len()] = [$($type::$member),+];

            /// For the reference: each name with its attributes as text. Those of the set come first.
            #[cfg(test)]
            pub const ATTRIBUTES: &[(&str, &[&str])] = &[
                (stringify!($type), &[$(stringify!($meta)),*]),
                $(($name, &[$(stringify!($member_meta)),*]),)+
            ];

            pub fn from_name(name: &str) -> Option<$type> {
                $type::ALL.into_iter().find(|member| member.name() == name)
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $($type::$member => $name,)+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}
pub(crate) use named_enum;
