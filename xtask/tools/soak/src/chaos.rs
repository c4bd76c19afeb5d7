//! The faults.

use std::{fmt, time::Duration};

use anyhow::Result;
use rand::{RngExt, rngs::StdRng};
use tokio::{task::block_in_place, time::sleep};

use crate::{cluster::Cluster, world::World};

/// In each run of this many kills, one comes with a crash of the database and one with a full disk.
const CYCLE: u32 = 10;
/// Calls that are answered between one fault and the next, at least, however slow the machine is.
const CALLS_BETWEEN: usize = 20;

#[derive(Default)]
pub(crate) struct Faults {
    kills: u32,
    database_crashes: u32,
    full_disks: u32,
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kills, database_crashes, full_disks } = self;
        write!(f, "{kills} kills, {database_crashes} database crashes, {full_disks} full disks")
    }
}

pub(crate) async fn run(
    cluster: &mut Cluster,
    world: &World,
    kills: u32,
    rng: &mut StdRng,
) -> Result<Faults> {
    let mut faults = Faults::default();
    while faults.kills < kills {
        world.until_answered(CALLS_BETWEEN).await?;
        sleep(Duration::from_millis(rng.random_range(0..1_200))).await;
        let victim = rng.random_range(..cluster.size());
        let outage = Duration::from_millis(rng.random_range(200..3_000));
        // Half of the outages are lived through, and half end in the kill.
        let mut is_killed = rng.random_bool(0.5);
        match (faults.kills % CYCLE, &cluster.postgres, &cluster.disk) {
            (2, Some(postgres), _) => {
                block_in_place(|| postgres.crash())?;
                sleep(outage).await;
                faults.database_crashes += 1;
                if is_killed {
                    cluster.kill(victim).await?;
                }
            }
            (5, _, Some(disk)) => {
                block_in_place(|| disk.fill())?;
                sleep(outage).await;
                faults.full_disks += 1;
                if is_killed {
                    cluster.kill(victim).await?;
                }
                cluster.disk.iter().try_for_each(|disk| disk.free())?;
            }
            _ => is_killed = false,
        }
        if !is_killed {
            cluster.heal().await?;
            world.until_answered(CALLS_BETWEEN).await?;
            cluster.kill(victim).await?;
        }
        faults.kills += 1;
        cluster.heal().await?;
    }
    Ok(faults)
}
