//! The memory and the time that Slurm has granted. Without a control group, the kernel knows of neither.

use crate::scheduler::SLURM_JOB;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// For all tasks of the step on this host.
    pub memory_bytes: Option<u64>,
    /// In seconds since 1970, as it was when the step started. Slurm tells it from version 23.02 on.
    pub end_time: Option<u64>,
}

impl Limits {
    pub fn from<T: AsRef<str>>(variable: impl Fn(&str) -> Option<T>) -> Self {
        let number = |name: &str| variable(name)?.as_ref().trim().parse::<u64>().ok();
        let times = |each, count| number(each)?.checked_mul(number(count)?);
        let mebibytes = number("SLURM_MEM_PER_NODE")
            .or_else(|| times("SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"))
            .or_else(|| times("SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE"));
        // The shell of `salloc` has these too, on a login node to which they do not apply.
        let is_on_compute_node = variable(NODE).is_some();
        Self {
            // A size of 0 asks for all that the host has.
            memory_bytes: mebibytes
                .filter(|&size| size > 0 && is_on_compute_node)
                .and_then(|size| size.checked_mul(1 << 20)),
            end_time: number("SLURM_JOB_END_TIME").filter(|&time| time > 0),
        }
    }
}

/// It is set for what Slurm's daemon starts on a compute node.
const NODE: &str = "SLURMD_NODENAME";

/// The command that asks Slurm's controller about our job.
pub struct Question<'a> {
    job: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer {
    /// When the job's time is up, or when it was ended, in seconds since 1970.
    pub end_time: Option<u64>,
    pub is_timed_out: bool,
}

impl<'a> Question<'a> {
    /// Variables whose names start so could hide the job, and must be kept from the command.
    pub const FILTERS: &'static str = "SQUEUE_";
    /// The command needs this variable.
    pub const TIME_FORMAT: (&'static str, &'static str) = ("SLURM_TIME_FORMAT", "%s");

    /// `None` unless Slurm has started us.
    pub fn new(variable: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        variable(NODE)?;
        Some(Self { job: variable(SLURM_JOB).filter(|job| job.parse::<u64>().is_ok())? })
    }

    pub fn words(&self) -> [&'a str; 6] {
        ["squeue", "--noheader", "--states=all", "--format=%A|%e|%l|%T|%r", "--jobs", self.job]
    }

    /// The id of an array's last task also stands for the whole array, so there may be other lines.
    pub fn answer(&self, output: &str) -> Option<Answer> {
        let line = output.lines().find_map(|line| line.trim().strip_prefix(self.job)?.strip_prefix('|'))?;
        let mut fields = line.split('|');
        let (end, limit, state, reason) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
        Some(Answer {
            end_time: end.parse().ok().filter(|_| limit != "UNLIMITED"),
            is_timed_out: state == "TIMEOUT" || reason == "TimeLimit",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup<'a>(variables: &'a str) -> impl Fn(&str) -> Option<&'a str> {
        move |name| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    #[test]
    fn memory_is_granted_by_node_by_cpu_or_by_gpu() {
        for (variables, mebibytes) in [
            ("SLURMD_NODENAME=n SLURM_MEM_PER_NODE=300 SLURM_CPUS_ON_NODE=4", Some(300)),
            ("SLURMD_NODENAME=n SLURM_MEM_PER_CPU=300 SLURM_CPUS_ON_NODE=4", Some(1200)),
            ("SLURMD_NODENAME=n SLURM_MEM_PER_GPU=300 SLURM_GPUS_ON_NODE=2", Some(600)),
            ("SLURMD_NODENAME=n SLURM_MEM_PER_NODE=0", None),
            ("SLURM_MEM_PER_NODE=300", None),
        ] {
            assert_eq!(
                Limits::from(lookup(variables)).memory_bytes,
                mebibytes.map(|size| size << 20),
                "{variables}"
            );
        }
    }

    #[test]
    fn the_answer_is_that_of_our_own_task() {
        let question = Question::new(lookup("SLURMD_NODENAME=n SLURM_JOB_ID=7")).unwrap();
        let answer = question.answer("70|5|1:00|RUNNING|None\n7|900|1:00|COMPLETING|TimeLimit\n");
        assert_eq!(answer, Some(Answer { end_time: Some(900), is_timed_out: true }));
        assert_eq!(question.answer("7|99999|UNLIMITED|RUNNING|None").unwrap().end_time, None);
    }
}
