// The calls that we make, as etcd's gRPC API takes them. Its JSON gateway cannot log in with a certificate, and once
// auth is on it refuses any certificate that has a common name.

import type { Root, Type } from "protobufjs";
import type { GrpcMethod } from "../../core/reader";
import type { Json, JsonObject } from "../../util/json";

/** Only the fields that we use. Their names are the gateway's, and messages with the same fields share a type. */
const SCHEMA = `syntax = "proto3";
message None {}
message Header { uint64 cluster_id = 1; uint64 member_id = 2; int64 revision = 3; }
message Status { Header header = 1; string version = 2; int64 dbSize = 3; uint64 leader = 4; int64 dbSizeInUse = 9; }
message Range { bytes key = 1; bool serializable = 7; bool count_only = 9; }
message Compaction { int64 revision = 1; bool physical = 2; }
message SnapshotPart { uint64 remaining_bytes = 2; bytes blob = 3; }
message Heir { uint64 targetID = 1; }
message NewMember { repeated string peerURLs = 1; bool isLearner = 2; }
message MemberChange { uint64 ID = 1; repeated string peerURLs = 2; }
message Member { uint64 ID = 1; repeated string peerURLs = 3; repeated string clientURLs = 4; bool isLearner = 5; }
message Members { repeated Member members = 2; }
enum AlarmType { NONE = 0; NOSPACE = 1; CORRUPT = 2; }
enum AlarmAction { GET = 0; ACTIVATE = 1; DEACTIVATE = 2; }
message AlarmChange { AlarmAction action = 1; uint64 memberID = 2; AlarmType alarm = 3; }
message Alarm { uint64 memberID = 1; AlarmType alarm = 2; }
message Alarms { repeated Alarm alarms = 2; }
message UserOptions { bool no_password = 1; }
message Named { string name = 1; string password = 2; UserOptions options = 3; }
message Token { string token = 2; }
message Users { repeated string users = 2; }
message Roles { repeated string roles = 2; }
message RoleGrant { string user = 1; string role = 2; }
message RoleRevocation { string name = 1; string role = 2; }
message Role { string role = 1; bytes key = 2; bytes range_end = 3; }
enum Access { READ = 0; WRITE = 1; READWRITE = 2; }
message Permission { Access permType = 1; bytes key = 2; bytes range_end = 3; }
message Permissions { repeated Permission perm = 2; }
message PermissionGrant { string name = 1; Permission perm = 2; }`;

/** By the gateway's path: the method, its request, and its answer if that is read. */
const METHODS = {
  "/kv/range": ["KV/Range", "Range"],
  "/kv/compaction": ["KV/Compact", "Compaction"],
  "/maintenance/status": ["Maintenance/Status", "None", "Status"],
  "/maintenance/alarm": ["Maintenance/Alarm", "AlarmChange", "Alarms"],
  "/maintenance/defragment": ["Maintenance/Defragment", "None"],
  "/maintenance/snapshot": ["Maintenance/Snapshot", "None", "SnapshotPart"],
  "/maintenance/transfer-leadership": ["Maintenance/MoveLeader", "Heir"],
  "/cluster/member/list": ["Cluster/MemberList", "None", "Members"],
  "/cluster/member/add": ["Cluster/MemberAdd", "NewMember"],
  "/cluster/member/promote": ["Cluster/MemberPromote", "MemberChange"],
  "/cluster/member/update": ["Cluster/MemberUpdate", "MemberChange"],
  "/cluster/member/remove": ["Cluster/MemberRemove", "MemberChange"],
  "/auth/authenticate": ["Auth/Authenticate", "Named", "Token"],
  "/auth/enable": ["Auth/AuthEnable", "None"],
  "/auth/disable": ["Auth/AuthDisable", "None"],
  "/auth/user/list": ["Auth/UserList", "None", "Users"],
  "/auth/user/get": ["Auth/UserGet", "Named", "Roles"],
  "/auth/user/add": ["Auth/UserAdd", "Named"],
  "/auth/user/delete": ["Auth/UserDelete", "Named"],
  "/auth/user/grant": ["Auth/UserGrantRole", "RoleGrant"],
  "/auth/user/revoke": ["Auth/UserRevokeRole", "RoleRevocation"],
  "/auth/role/list": ["Auth/RoleList", "None", "Roles"],
  "/auth/role/get": ["Auth/RoleGet", "Role", "Permissions"],
  "/auth/role/add": ["Auth/RoleAdd", "Named"],
  "/auth/role/delete": ["Auth/RoleDelete", "Role"],
  "/auth/role/grant": ["Auth/RoleGrantPermission", "PermissionGrant"],
  "/auth/role/revoke": ["Auth/RoleRevokePermission", "Role"],
} as const;

export type CallName = keyof typeof METHODS;

let schema: Root | undefined;

function typeOf(name: string): Type {
  schema ??= (require("protobufjs") as typeof import("protobufjs")).parse(SCHEMA, { keepCase: true }).root;
  return schema.lookupType(name);
}

export function grpcMethodFor(call: CallName, token: string | undefined): GrpcMethod {
  const [method, request, answer = "None"] = METHODS[call];
  return {
    path: `/etcdserverpb.${method}`,
    metadata: token ? { token } : {},
    encode: (body) => typeOf(request).encode(typeOf(request).fromObject(body)).finish(),
    decode: (message) =>
      withBase64(
        typeOf(answer).toObject(typeOf(answer).decode(message), { longs: String, enums: String }),
      ) as JsonObject,
  };
}

/** The library's own base64 is written in JavaScript, and would be most of a snapshot's time. */
function withBase64(value: unknown): Json {
  if (Buffer.isBuffer(value)) return value.toString("base64");
  if (Array.isArray(value)) return value.map(withBase64);
  if (typeof value !== "object" || value === null) return value as Json;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, withBase64(part)]));
}
