//! Plans, credit pools and reservations, with no I/O.
