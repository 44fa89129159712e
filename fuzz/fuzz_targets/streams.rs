//! See [`sateen_fuzz::streams`].

#![cfg_attr(fuzzing, no_main)]

sateen_fuzz::target!(streams);
