//! Jobs start under every launcher, and on every kind of host.

mod abort;
mod containers;
mod hosts;
mod huge_pages;
mod launchers;
mod oversubscription;
mod start_up_tree;
