//! Passwords: what is accepted as one, and hashing them within a fixed budget.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use connector_model::{
    Error, Result, Secret,
    error::TooMany,
    limits::{MAX_HASHING, MAX_PASSWORD_BYTES, MAX_WAITING_TO_HASH, MIN_PASSWORD_CHARS},
    ports::StoreError,
};
use tokio::sync::{Semaphore, SemaphorePermit};
use unicode_normalization::UnicodeNormalization;

static WAITING: Semaphore = Semaphore::const_new(MAX_WAITING_TO_HASH);
static HASHING: Semaphore = Semaphore::const_new(MAX_HASHING);

/// A place in this process's queue for Argon2id, which takes 19 MiB a hash.
pub(crate) struct Hasher {
    _place: SemaphorePermit<'static>,
}

impl Hasher {
    pub(crate) fn join_queue() -> Result<Self> {
        let busy = |_| TooMany::Passwords;
        Ok(Self { _place: WAITING.try_acquire().map_err(busy)? })
    }

    /// The stored form of a new password.
    pub(crate) async fn hash(self, password: &Secret) -> Result<Secret> {
        let text = password.expose();
        if text.chars().count() < MIN_PASSWORD_CHARS || text.len() > MAX_PASSWORD_BYTES {
            let rule = format!(
                "needs at least {MIN_PASSWORD_CHARS} characters, and at most {MAX_PASSWORD_BYTES} \
                 bytes"
            );
            return Err(Error::invalid("password", rule));
        }
        let hash = self.run(password, |bytes| Argon2::default().hash_password(bytes)).await?;
        Ok(hash.map_err(|error| StoreError::Unavailable(error.to_string()))?.to_string().into())
    }

    /// Whether `password` has `hash`. With no hash it takes as long to say no.
    pub(crate) async fn verify(self, password: &Secret, hash: Option<Secret>) -> Result<bool> {
        if password.expose().len() > MAX_PASSWORD_BYTES {
            return Ok(false);
        }
        self.run(password, move |bytes| {
            match hash.and_then(|hash| PasswordHash::new(hash.expose()).ok()) {
                Some(hash) => Argon2::default().verify_password(bytes, &hash).is_ok(),
                None => {
                    std::hint::black_box(Argon2::default().hash_password(bytes)).ok();
                    false
                }
            }
        })
        .await
    }

    async fn run<T: Send + 'static>(
        self,
        password: &Secret,
        work: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> Result<T> {
        // Keyboards disagree on how an accented letter is spelled.
        let password = Secret::from(password.expose().nfkc().collect::<String>());
        let turn = HASHING.acquire().await;
        let hashing = tokio::task::spawn_blocking(move || {
            // Held here, so that a client that hangs up does not free its turn early.
            let _turn = turn;
            work(password.expose().as_bytes())
        });
        Ok(hashing.await?)
    }
}
