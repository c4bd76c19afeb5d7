//! What the service tells people and other systems: email, webhooks, logs, metrics and traces.

mod damage;
mod email;
mod monitoring;
mod receivers;
mod replicas;
mod webhooks;
