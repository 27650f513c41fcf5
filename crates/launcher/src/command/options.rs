//! The options of each launcher. One that is missing here is never guessed at, and only costs a doubt.

use super::syntax::{Style, Syntax, Takes};

/// Those of Open MPI 4.1 and 5.0, and of PRRTE 3.0.
pub const OPEN_MPI: Syntax = Syntax {
    style: Style::OpenMpi,
    options: &[
        (
            Takes::Nothing,
            "V d q v allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous debug-daemons
             debug-daemons-file debug-devel disable-recovery display-allocation display-comm display-comm-finalize
             display-devel-allocation display-devel-map display-diffable-map display-map do-not-launch
             do-not-resolve enable-instant-on-support enable-recovery fwd-mpirun-port get-stack-traces
             hetero-nodes leave-session-attached merge-stderr-to-stdout no-aggregate-help no-app-prefix nolocal
             nooversubscribe noprefix novm oversubscribe pernode quiet report-bindings
             report-child-jobs-separately report-state-on-timeout show-progress tag-output timestamp-output
             use-hwthread-cpus use-regexp verbose version xml",
        ),
        (
            Takes::Value,
            "H N c n x add-host add-hostfile am amca app-pmix-prefix bind-to bindto cartofile cf cpu-list cpu-set
             cpus-per-proc cpus-per-rank default-hostfile display forward-signals gpu-support hnp host hostfile
             initial-errhandler launch-agent machinefile map-by mapby max-restarts max-vm-size memory-alloc-kinds
             np npernode npersocket ompi-server output output-directory output-filename personality pmix-prefix
             ppr prefix pset rank-by rankby rankfile report-events report-pid report-uri rf rtos runtime-options
             spawn-timeout stdin stream-buffering timeout tmpdir tune unset-env wd wdir with-ft xml-file xterm",
        ),
        (Takes::OptionalValue, "h help output-proctable"),
        (Takes::TwoValues, "gmca gomca mca omca pmixmca prtemca"),
        (Takes::Unknown, "append-env display-topo dvm prepend-env"),
        (Takes::FileOfPrograms, "app"),
        (
            Takes::SpecialStart,
            "s debug debugger index-argv-by-rank path preload-binary preload-files set-cwd-to-session-dir
             stop-in-app stop-in-init stop-on-exec tv",
        ),
    ],
};

/// Those of MPICH 4.0 and 5.0, and of Intel MPI 2021.
pub const HYDRA: Syntax = Syntax {
    style: Style::Hydra,
    options: &[
        (
            Takes::Nothing,
            "V h l v dac debug disable-auto-cleanup disable-hostname-propagation disable-x enable-auto-cleanup
             enable-hostname-propagation enable-x envall envnone genvall genvnone help info nolocal prepend-rank
             prepend-timestamp print-all-exitcodes print-rank-map profile prot report-bindings rr silent-abort
             skip-launch-node verbose version",
        ),
        (
            Takes::Value,
            "f g n s bind-to binding bootstrap bootstrap-exec cpu-bind demux envlist errfile errfile-pattern
             genvexcl genvlist gpu-subdevs-per-proc gpus-per-proc grr gwdir host hostfile hostlist hosts
             hosts-group iface launcher launcher-exec localhost machine machinefile machinelist machines map-by
             membind memory-alloc-kinds nameserver np order-nodes outfile outfile-pattern output-from perhost ppn
             prepend-pattern rankmap rmk topolib usize wdir",
        ),
        (Takes::Assignment, "env genv"),
        (Takes::FileOfPrograms, "configfile"),
        (
            Takes::SpecialStart,
            "aps check check-mpi check_mpi gdb gtool gtoolfile hybrid-hosts ilp64 mps path pmi-port trace tv",
        ),
    ],
};

/// Those of Slurm 22.05, and some of later versions.
pub const SRUN: Syntax = Syntax {
    style: Style::Getopt,
    options: &[
        (
            Takes::Nothing,
            "E H O Q V X Z h l s u v contiguous disable-status exact external-launcher help hold label no-allocate
             overcommit oversubscribe preserve-env quiet quit-on-interrupt reboot spread-job stepmgr test-only
             unbuffered usage use-min-nodes verbose version whole",
        ),
        (
            Takes::Value,
            "A B C D F G J L M N S T W b c d e i m n o p q r t w x accel-bind account acctg-freq bb bbf
             bcast-exclude begin chdir cluster cluster-constraint clusters comment constraint core-spec
             cores-per-socket cpu-bind cpu-freq cpu_bind cpus-per-gpu cpus-per-task deadline delay-boot dependency
             distribution epilog error exclude export extra extra-node-info gpu-bind gpu-freq gpus gpus-per-node
             gpus-per-socket gpus-per-task gres gres-flags het-group hint input job-name jobid licenses mail-type
             mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus mpi msg-timeout network nodefile
             nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
             ntasks-per-tres open-mode output pack-group partition power prefer priority profile prolog qos
             relative reservation segment signal slurmd-debug sockets-per-node switches task-epilog task-prolog
             tasks-per-node thread-spec threads threads-per-core time time-min tmp tres-bind tres-per-task wait
             wckey",
        ),
        (
            Takes::OptionalValue,
            "I K k compress exclusive immediate kill-on-bad-exit nice no-kill oom-kill-step overlap propagate pty
             resv-ports send-libs x11",
        ),
        (Takes::FileOfPrograms, "multi-prog"),
        (Takes::SpecialStart, "bcast container container-id container-image gid uid"),
    ],
};

/// Variables that stand for an option of [`Takes::SpecialStart`].
pub const HYDRA_SPECIAL_STARTS: &[&str] = &["I_MPI_GTOOL"];
pub const SRUN_SPECIAL_STARTS: &[&str] = &["SLURM_BCAST", "SLURM_CONTAINER", "SLURM_CONTAINER_ID"];

/// Open MPI 4 and 5 start each rank through the command in one of these, which they split at spaces.
pub const OPEN_MPI_HOOKS: [&str; 2] = ["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"];

/// Every way to set that hook on a command line has one of these in it.
pub const OPEN_MPI_HOOK_NAMES: [&str; 3] = ["fork_agent", "exec_agent", "exec-agent"];

/// Open MPI adds its own class path to the arguments of a program of this name.
pub const JAVA: &str = "java";
