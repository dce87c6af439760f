//! The tokens that the server was given, and the one that a request presents.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::model::{Invalid, Role};

/// Digests are compared, so that not even a token's length shows in the time taken.
pub(super) struct Tokens(Vec<([u8; 32], Role)>);

impl Tokens {
    /// Each role's setting holds one or more tokens. Whitespace parts them, since any other
    /// character may be part of a token.
    pub fn new(settings: &[(Role, Option<String>)]) -> Result<Self, Invalid> {
        let mut known: Vec<([u8; 32], Role)> = Vec::new();
        for (role, setting) in settings {
            let Some(setting) = setting else { continue };
            let refusal = |problem: &str| Invalid::new(&format!("{role}_token"), problem);
            for token in split(setting).map_err(refusal)? {
                let digest = Sha256::digest(token).into();
                let twin = known.iter().find(|(other, _)| *other == digest);
                if let Some((_, other)) = twin.filter(|(_, other)| other != role) {
                    return Err(refusal(&format!(
                        "must differ from the {other} token, or every {role} has that role too"
                    )));
                }
                known.push((digest, *role));
            }
        }
        Ok(Self(known))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_any(&self, wanted: Role) -> bool {
        self.0.iter().any(|(_, role)| *role == wanted)
    }

    pub fn role_of(&self, credential: &Credential) -> Option<Role> {
        let presented = Sha256::digest(&credential.secret);
        let matches = |(digest, _): &&([u8; 32], Role)| digest.ct_eq(&presented[..]).into();
        self.0.iter().find(matches).map(|(_, role)| *role)
    }
}

fn split(setting: &str) -> Result<Vec<&str>, &'static str> {
    let tokens: Vec<_> = setting.split_whitespace().collect();
    let is_legible = |token: &&str| token.bytes().all(|byte| byte.is_ascii_graphic());
    match tokens.split_last() {
        Some((_, earlier)) if earlier.iter().any(|token| token.ends_with(',')) => {
            Err("separate several tokens with spaces alone, since a comma would be part of one")
        }
        Some(_) if tokens.iter().all(is_legible) => Ok(tokens),
        _ => Err("must be one or more ASCII letters, digits and punctuation marks"),
    }
}

pub(super) struct Credential {
    secret: Vec<u8>,
    /// Whether it came as a Basic password, which a browser resends unasked.
    pub is_password: bool,
}

impl Credential {
    pub fn read(headers: &HeaderMap) -> Option<Self> {
        let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let is_password = scheme.eq_ignore_ascii_case("basic");
        let secret = if is_password {
            let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
            pair.splitn(2, |byte| *byte == b':').nth(1)?.into()
        } else if scheme.eq_ignore_ascii_case("bearer") {
            value.trim().into()
        } else {
            return None;
        };
        Some(Self {
            secret,
            is_password,
        })
    }
}
