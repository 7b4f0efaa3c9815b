//! The memory that Linux's control groups leave to this process.
//!
//! A limit may be on the process's own group or on any ancestor, in either version of the interface.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// The least that any group of this process has left; `u64::MAX` if none is limited.
pub fn available_bytes(free_swap: u64) -> u64 {
    let read = |path| read_to_string(path).unwrap_or_default();
    least_available(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"), free_swap)
}

fn least_available(memberships: &str, mounts: &str, free_swap: u64) -> u64 {
    let groups = mounts.lines().flat_map(|mount| groups_under(mount, memberships));
    groups.flatten().filter_map(|group| available_in(&group, free_swap)).min().unwrap_or(u64::MAX)
}

/// The folders of the process's group and its ancestors, if this line of `mountinfo` shows them.
fn groups_under(mount: &str, memberships: &str) -> Option<Vec<PathBuf>> {
    let has = |list: &str, wanted: &str| list.split(',').any(|name| name == wanted);
    let (place, filesystem) = mount.split_once(" - ")?;
    let controller = match filesystem.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => "",
        ["cgroup", _, options] if has(options, "memory") => "memory",
        _ => return None,
    };
    let process_group = memberships.lines().find_map(|line| {
        let (_hierarchy_id, rest) = line.split_once(':')?;
        let (controllers, path) = rest.split_once(':')?;
        if has(controllers, controller) { Some(Path::new(path)) } else { None }
    })?;
    // A container mounts only its own part of the hierarchy. Paths are escaped in octal.
    let mut paths =
        place.split(' ').skip(3).map(|path| path.replace(r"\040", " ").replace(r"\134", r"\"));
    let root = paths.next()?;
    let mount_point = PathBuf::from(paths.next()?);
    let below_root = process_group.strip_prefix(root).ok()?;
    Some(below_root.ancestors().map(|group| mount_point.join(group)).collect())
}

/// What one group has left, if it has a limit. Caches count as free.
fn available_in(group: &Path, free_swap: u64) -> Option<u64> {
    let number = |file| read_to_string(group.join(file)).ok()?.trim().parse::<u64>().ok();
    let limit = number("memory.max").or_else(|| number("memory.limit_in_bytes"))?;
    let statistics = read_to_string(group.join("memory.stat")).unwrap_or_default();
    let total = |names: &[&str]| -> u64 {
        let pairs = statistics.lines().filter_map(|line| line.split_once(' '));
        let wanted = pairs.filter(|(name, _)| names.contains(name));
        wanted.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum()
    };
    let is_version_2 = group.join("memory.max").exists();
    let (used, swap_limit, swapped) = if is_version_2 {
        let swapped = number("memory.swap.current").unwrap_or(0);
        (total(&["anon", "shmem"]), number("memory.swap.max"), swapped)
    } else {
        let swap_limit = number("memory.memsw.limit_in_bytes").map(|sum| sum.saturating_sub(limit));
        (total(&["total_rss", "total_shmem"]), swap_limit, total(&["total_swap"]))
    };
    let swap = swap_limit.map_or(free_swap, |most| most.saturating_sub(swapped).min(free_swap));
    Some(limit.saturating_sub(used).saturating_add(swap))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// What is left in a hierarchy of these files, mounted as `filesystem` from its group `root`.
    fn available(root: &str, filesystem: &str, memberships: &str, files: &[(&str, &str)]) -> u64 {
        let name = format!("dtrs-{}-{:?}", std::process::id(), std::thread::current().id());
        let folder = std::env::temp_dir().join(name);
        for (path, text) in files {
            std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            std::fs::write(folder.join(path), text).unwrap();
        }
        let mounts = format!("30 24 0:26 {root} {} rw shared:4 - {filesystem}", folder.display());
        let bytes = least_available(memberships, &mounts, 50);
        std::fs::remove_dir_all(folder).unwrap();
        bytes
    }

    #[test]
    fn the_tightest_of_a_group_and_its_ancestors_counts() {
        let files = [
            ("jobs/memory.max", "1000\n"),
            ("jobs/memory.stat", "anon 600\nfile 300\nshmem 100\nanon_thp 7\n"),
            ("jobs/memory.swap.max", "0\n"),
            ("jobs/a/memory.max", "max\n"),
            ("jobs/b/memory.max", "200\n"),
            ("free/memory.max", "max\n"),
        ];
        let of = |memberships| available("/", "cgroup2 cgroup2 rw", memberships, &files);
        assert_eq!(of("0::/jobs/a\n"), 300);
        assert_eq!(of("0::/jobs/b\n"), 200 + 50);
        assert_eq!(of("4:memory:/jobs\n0::/free\n"), u64::MAX);
    }

    #[test]
    fn the_first_version_is_read_from_a_containers_own_mount() {
        let files = [
            ("memory.limit_in_bytes", "9223372036854771712\n"),
            ("job/memory.limit_in_bytes", "500\n"),
            ("job/memory.memsw.limit_in_bytes", "520\n"),
            ("job/memory.stat", "rss 1\nshmem 9\ntotal_rss 100\ntotal_cache 400\n"),
        ];
        let memberships = "5:cpu,cpuacct:/other\n4:memory:/docker/1/job\n0::/\n";
        assert_eq!(
            available("/docker/1", "cgroup cgroup rw,memory", memberships, &files),
            400 + 20
        );
        assert_eq!(available("/docker/1", "cgroup cgroup rw,cpu", memberships, &files), u64::MAX);
    }
}
