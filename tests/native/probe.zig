//! The probe in Zig. `mod.rs` says what it does.

const std = @import("std");

const Command = enum { read, skip, list, size, env, write, mkdir, remove };

fn readAll(init: std.process.Init, file: std.Io.File) ![]const u8 {
    var reader = file.readerStreaming(init.io, &.{});
    return reader.interface.allocRemaining(init.arena.allocator(), .unlimited);
}

fn isBefore(_: void, a: []const u8, b: []const u8) bool {
    return std.mem.lessThan(u8, a, b);
}

fn obey(init: std.process.Init, command: Command, path: []const u8) ![]const u8 {
    const io = init.io;
    const arena = init.arena.allocator();
    const cwd = std.Io.Dir.cwd();
    switch (command) {
        .read => return readAll(init, try cwd.openFile(io, path, .{})),
        .skip => {
            const file = try cwd.openFile(io, path, .{});
            const buffer = try arena.alloc(u8, 100);
            return buffer[0..try file.readPositionalAll(io, buffer, 2)];
        },
        .list => {
            var names: std.ArrayList([]const u8) = .empty;
            var entries = (try cwd.openDir(io, path, .{ .iterate = true })).iterate();
            while (try entries.next(io)) |entry| {
                if (entry.name[0] == '.') continue;
                try names.append(arena, try std.mem.concat(arena, u8, &.{ entry.name, "," }));
            }
            std.mem.sort([]const u8, names.items, {}, isBefore);
            return std.mem.concat(arena, u8, names.items);
        },
        .size => return std.fmt.allocPrint(arena, "{d}", .{(try cwd.statFile(io, path, .{})).size}),
        .env => return init.environ_map.get(path) orelse error.NotSet,
        .write => try cwd.writeFile(io, .{ .sub_path = path, .data = "written" }),
        .mkdir => try cwd.createDir(io, path, .default_dir),
        .remove => try cwd.deleteFile(io, path),
    }
    return "ok";
}

pub fn main(init: std.process.Init) !u8 {
    var words = std.mem.tokenizeAny(u8, try readAll(init, .stdin()), " \n");
    var status: u8 = 0;
    while (words.next()) |word| {
        const answer = obey(init, std.meta.stringToEnum(Command, word).?, words.next().?) catch failure: {
            status = 1;
            break :failure "error";
        };
        try std.Io.File.stdout().writeStreamingAll(init.io, answer);
        try std.Io.File.stdout().writeStreamingAll(init.io, "\n");
    }
    return status;
}
