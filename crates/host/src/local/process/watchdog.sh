# Kills the process groups that it was told of once its input closes, which happens however prill ends.
# "+ ID" adds one, and "= ID..." replaces them all.
groups=
while read -r change ids; do
    case $change in
        +) groups="$groups $ids" ;;
        =) groups=$ids ;;
    esac
done
for group in $groups; do
    kill -s KILL -- "-$group"
done
