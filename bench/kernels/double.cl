// Double precision, with cutoffs and transcendental functions.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void lennard_jones(global double *energy, global const double4 *atom, global const int *near, int count) {
    int i = get_global_id(0), n = get_global_size(0);
    double4 me = atom[i];
    double sum = 0;
    for (int k = 0; k < count; k++) {
        double4 d = atom[near[k * n + i]] - me;
        double r2 = d.x * d.x + d.y * d.y + d.z * d.z + 0.1;
        if (r2 < 0.7) {
            double r6 = 1 / (r2 * r2 * r2);
            sum += r6 * (r6 - 1);
        }
    }
    energy[i] = sum;
}

kernel void haversine(global double *angle, global const double2 *from, global const double2 *to) {
    size_t i = get_global_id(0);
    double2 half_turn = sin((to[i] - from[i]) / 2);
    angle[i] = 2 * asin(sqrt(half_turn.x * half_turn.x + cos(from[i].x) * cos(to[i].x) * half_turn.y * half_turn.y));
}

// Newton's method, for as many steps as each orbit needs.
kernel void kepler(global double *out, global const double *mean, global const double *eccentricity) {
    int i = get_global_id(0);
    double e = eccentricity[i], anomaly = M_PI, step;
    do {
        step = (anomaly - e * sin(anomaly) - mean[i]) / (1 - e * cos(anomaly));
        anomaly -= step;
    } while (fabs(step) > 1e-12);
    out[i] = atan2(sqrt(1 - e * e) * sin(anomaly), cos(anomaly) - e);
}

kernel void log_density(global double *out, global const double *at, global const double *sample, int count) {
    double x = at[get_global_id(0)], sum = 0;
    for (int k = 0; k < count; k++) sum += exp(-0.5 * pown(x - sample[k], 2)) * pow(1 + sample[k], x);
    out[get_global_id(0)] = log(sum);
}
