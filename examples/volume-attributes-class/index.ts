import { VolumeAttributesClass } from "pulumi-kube-storage";

// A class in use cannot change, so each tier is a class of its own and a claim moves from one to another.
const driverName = "ebs.csi.aws.com";
const silver = new VolumeAttributesClass("silver", { driverName, parameters: { iops: 3000, throughput: 125 } });
const gold = new VolumeAttributesClass("gold", { driverName, parameters: { iops: 8000, throughput: 500 } });

/** For a claim's `volumeAttributesClassName`. */
export const tiers = { silver: silver.name, gold: gold.name };
